package feedline;

import com.google.gson.JsonObject;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;

/** The arguments of one call. Each is converted when it is given, so a later change to it does not reach the plan. */
final class Arguments {
  private final JsonObject json = new JsonObject();

  Arguments with(String name, Object value) {
    try {
      json.add(name, Values.toJson(value));
    } catch (IllegalArgumentException e) {
      throw new IllegalArgumentException(name + ": " + e.getMessage(), e);
    }
    return this;
  }

  Arguments withList(String name, Object first, Object second, Object[] rest) {
    List<Object> items = new ArrayList<>(Arrays.asList(first, second));
    items.addAll(Arrays.asList(rest));
    return with(name, items);
  }

  <T> Arguments configured(Function<Arguments, T> newOptions, Consumer<T> setOptions) {
    setOptions.accept(newOptions.apply(this));
    return this;
  }

  /** Returns the whole call, with its name under {@code key}. */
  JsonObject toCall(String key, String name) {
    JsonObject call = new JsonObject();
    call.addProperty(key, name);
    call.add("args", json.deepCopy());
    return call;
  }
}
