package feedline;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** Puts columns together from a frame's tensors, as the layouts in its metadata say. It copies no data. */
final class Layouts {
  private final Map<String, Tensor> tensors;

  Layouts(Map<String, Tensor> tensors) {
    this.tensors = tensors;
  }

  Map<String, Value> fields(String prefix, JsonArray pairs) {
    Map<String, Value> fields = new LinkedHashMap<>();
    for (JsonElement pair : pairs) {
      String name = pair.getAsJsonArray().get(0).getAsString();
      fields.put(name, value(prefix + name, pair.getAsJsonArray().get(1)));
    }
    return Collections.unmodifiableMap(fields);
  }

  static long[] shape(JsonObject owner) {
    JsonArray sides = owner.getAsJsonArray("shape");
    long[] shape = new long[sides.size()];
    Arrays.setAll(shape, axis -> sides.get(axis).getAsLong());
    return shape;
  }

  private Value value(String name, JsonElement element) {
    if (element.isJsonNull()) {
      return new Value.Missing(name);
    }
    JsonObject layout = element.getAsJsonObject();
    String kind = layout.get("kind").getAsString();
    return switch (kind) {
      case "numbers" -> tensor(layout, "data")
          .named(name, layout.has("original_type") ? layout.get("original_type").getAsString() : null);
      case "text", "bytes" -> new Strings(
          name, kind.equals("text"), shape(layout), tensor(layout, "data").bytes(), tensor(layout, "offsets").longs());
      case "ragged" -> new Value.Items(name, ragged(name, layout));
      case "list" -> new Value.Items(name, items(name, layout.getAsJsonArray("items")));
      case "record" -> new Value.Fields(name, fields(name + ".", layout.getAsJsonArray("fields")));
      default -> throw new IllegalArgumentException(name + " is of the unknown kind " + kind);
    };
  }

  private List<Value> items(String name, JsonArray layouts) {
    List<Value> items = new ArrayList<>();
    layouts.forEach(layout -> items.add(value(name + "[" + items.size() + "]", layout)));
    return Collections.unmodifiableList(items);
  }

  private List<Value> ragged(String name, JsonObject layout) {
    Value values = value(name, layout.get("values"));
    List<Value> shapes = tensor(layout, "shapes").asList();
    ByteBuffer present = layout.has("present") ? tensor(layout, "present").bytes() : null;
    List<Value> members = new ArrayList<>();
    int next = 0;
    long first = 0;
    for (int i = 0; i < (present == null ? shapes.size() : present.limit()); i++) {
      String member = name + "[" + i + "]";
      if (present != null && present.get(i) == 0) {
        members.add(new Value.Missing(member));
        continue;
      }
      long[] shape = shapes.get(next++).asTensor().toLongArray();
      if (values instanceof Tensor numbers) {
        // Complex numbers have an axis that the shapes leave out.
        if (numbers.shape().length == 2) {
          shape = Arrays.copyOf(shape, shape.length + 1);
          shape[shape.length - 1] = 2;
        }
        members.add(numbers.part(member, first, shape));
      } else {
        members.add(values.asStrings().part(member, first, shape));
      }
      first += Tensor.count(shape);
    }
    return Collections.unmodifiableList(members);
  }

  private Tensor tensor(JsonObject layout, String role) {
    String name = layout.get(role).getAsString();
    return Objects.requireNonNull(tensors.get(name), () -> "there is no tensor " + name);
  }
}
