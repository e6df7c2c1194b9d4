package feedline;

import com.google.gson.JsonObject;

/** The description of an operator, or of an object that a call takes, such as a vocabulary. It is immutable. */
public sealed class Operator permits Sampler {
  final JsonObject json;

  Operator(String name, Arguments arguments) {
    this(arguments.toCall("$object", name));
  }

  Operator(JsonObject json) {
    this.json = json;
  }

  @Override
  public String toString() {
    return json.toString();
  }
}
