package feedline;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonNull;
import com.google.gson.JsonObject;
import com.google.gson.JsonPrimitive;
import java.lang.reflect.Array;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.Collection;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SortedMap;
import java.util.SortedSet;

/**
 * Arguments that Java has no literal for.
 *
 * <p>Where a builder takes an {@code Object}, pass one of these, or null, a boolean, a number, a string, a {@link
 * Path}, a {@link DType}, one of this library's enums, an {@link Operator}, a {@link Dataset}, or an array, collection
 * or map of any of them. A {@code byte[]} becomes Python's {@code bytes}. Linked and sorted maps and sets keep their
 * order. Other ones are sorted, since their order can change from run to run, and a saved state would no longer fit.
 */
public final class Values {
  private Values() {}

  private record Tagged(JsonObject json) {}

  /** Returns a Python tuple. */
  public static Object tuple(Object... items) {
    return new Tagged(tagged("$tuple", toJson(items)));
  }

  /** Returns Python's {@code slice(start, stop, step)}. Each may be null. */
  public static Object slice(Integer start, Integer stop, Integer step) {
    return new Tagged(tagged("$slice", toJson(Arrays.asList(start, stop, step))));
  }

  /** Returns a float32 array with these values in row-major order. Without a shape, it has one axis. */
  public static Object array(float[] values, long... shape) {
    ByteBuffer bytes = room(DType.FLOAT32, values.length);
    bytes.asFloatBuffer().put(values);
    return array(DType.FLOAT32, bytes, shape);
  }

  /** Returns a float64 array with these values in row-major order. Without a shape, it has one axis. */
  public static Object array(double[] values, long... shape) {
    ByteBuffer bytes = room(DType.FLOAT64, values.length);
    bytes.asDoubleBuffer().put(values);
    return array(DType.FLOAT64, bytes, shape);
  }

  /** Returns an int32 array with these values in row-major order. Without a shape, it has one axis. */
  public static Object array(int[] values, long... shape) {
    ByteBuffer bytes = room(DType.INT32, values.length);
    bytes.asIntBuffer().put(values);
    return array(DType.INT32, bytes, shape);
  }

  /** Returns an int64 array with these values in row-major order. Without a shape, it has one axis. */
  public static Object array(long[] values, long... shape) {
    ByteBuffer bytes = room(DType.INT64, values.length);
    bytes.asLongBuffer().put(values);
    return array(DType.INT64, bytes, shape);
  }

  /** Returns an array of any type from the buffer's remaining bytes, which are little-endian. */
  public static Object array(DType dtype, ByteBuffer littleEndian, long... shape) {
    byte[] bytes = new byte[littleEndian.remaining()];
    littleEndian.duplicate().get(bytes);
    long[] sides = shape.length == 0 ? new long[] {bytes.length / dtype.byteSize()} : shape;
    if (Tensor.count(sides) * dtype.byteSize() != bytes.length) {
      throw new IllegalArgumentException(
          bytes.length + " bytes of " + dtype + " do not have the shape " + Arrays.toString(sides));
    }
    JsonObject array = tagged("$array", base64(bytes));
    array.add("dtype", toJson(dtype));
    array.add("shape", toJson(sides));
    return new Tagged(array);
  }

  private static ByteBuffer room(DType dtype, int count) {
    return ByteBuffer.allocate(Math.multiplyExact(dtype.byteSize(), count)).order(ByteOrder.LITTLE_ENDIAN);
  }

  static JsonElement toJson(Object value) {
    if (value == null) {
      return JsonNull.INSTANCE;
    } else if (value instanceof Boolean flag) {
      return new JsonPrimitive(flag);
    } else if (value instanceof Number number) {
      return number(number);
    } else if (value instanceof CharSequence || value instanceof Character || value instanceof Path) {
      return new JsonPrimitive(value.toString());
    } else if (value instanceof DType dtype) {
      return new JsonPrimitive(dtype.planName());
    } else if (value instanceof Enumerated member) {
      return tagged("$enum", new JsonPrimitive(member.planName()));
    } else if (value instanceof Operator operator) {
      return operator.json;
    } else if (value instanceof Dataset dataset) {
      return tagged("$dataset", dataset.steps);
    } else if (value instanceof Tagged tagged) {
      return tagged.json();
    } else if (value instanceof byte[] bytes) {
      return tagged("$bytes", base64(bytes));
    } else if (value instanceof Map<?, ?> map) {
      List<?> pairs = map.entrySet().stream().map(entry -> Arrays.asList(entry.getKey(), entry.getValue())).toList();
      return tagged("$dict", list(pairs, map instanceof LinkedHashMap || map instanceof SortedMap));
    } else if (value instanceof Collection<?> items) {
      return list(items, !(items instanceof Set) || items instanceof LinkedHashSet || items instanceof SortedSet);
    } else if (value.getClass().isArray()) {
      JsonArray items = new JsonArray();
      for (int i = 0; i < Array.getLength(value); i++) {
        items.add(toJson(Array.get(value, i)));
      }
      return items;
    }
    throw new IllegalArgumentException(
        "a plan cannot hold a " + value.getClass().getName() + "; the class Values lists what it can hold");
  }

  private static JsonElement number(Number number) {
    double value = number.doubleValue();
    if (Double.isFinite(value)) {
      return new JsonPrimitive(number);
    }
    return tagged("$float", new JsonPrimitive(Double.isNaN(value) ? "nan" : value > 0 ? "inf" : "-inf"));
  }

  private static JsonArray list(Collection<?> items, boolean ordered) {
    List<JsonElement> converted = new ArrayList<>();
    items.forEach(item -> converted.add(toJson(item)));
    if (!ordered) {
      converted.sort(Comparator.comparing(JsonElement::toString));
    }
    JsonArray list = new JsonArray();
    converted.forEach(list::add);
    return list;
  }

  private static JsonPrimitive base64(byte[] bytes) {
    return new JsonPrimitive(Base64.getEncoder().encodeToString(bytes));
  }

  private static JsonObject tagged(String tag, JsonElement content) {
    JsonObject object = new JsonObject();
    object.add(tag, content);
    return object;
  }
}
