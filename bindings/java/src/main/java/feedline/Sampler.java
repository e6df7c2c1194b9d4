package feedline;

import com.google.gson.JsonObject;

/** The description of a sampler, for a source's {@code sampler} option. It is immutable. */
public final class Sampler extends Operator {
  Sampler(String name, Arguments arguments) {
    super(name, arguments);
  }

  private Sampler(JsonObject json) {
    super(json);
  }

  /** Returns a sampler like this one that draws from what {@code child} has chosen. */
  public Sampler withChild(Sampler child) {
    JsonObject parent = json.deepCopy();
    parent.add("child", child.json);
    return new Sampler(parent);
  }
}
