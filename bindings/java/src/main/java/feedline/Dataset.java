package feedline;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParseException;
import com.google.gson.JsonParser;
import java.util.function.Consumer;

/**
 * An immutable plan: a source from {@link Feedline}, and the steps after it.
 *
 * <p>Building one reads no data. feedline checks the arguments when a loader runs the plan.
 */
public final class Dataset extends Steps {
  final JsonArray steps;

  private Dataset(JsonArray steps) {
    this.steps = steps;
  }

  static Dataset source(String op, Arguments arguments) {
    return new Dataset(new JsonArray()).then(op, arguments);
  }

  /**
   * Reads the text of a plan file, such as one from Python's {@code Dataset.to_json}.
   *
   * @throws IllegalArgumentException if the text is not a plan, or has a newer version than this library
   */
  public static Dataset fromJson(String text) {
    JsonElement parsed;
    try {
      parsed = JsonParser.parseString(text);
    } catch (JsonParseException e) {
      throw new IllegalArgumentException("this is not JSON; pass the plan's text, not its path", e);
    }
    if (!(parsed instanceof JsonObject plan
        && plan.has("feedline_plan")
        && plan.get("steps") instanceof JsonArray all)) {
      throw new IllegalArgumentException("this is not the text of a plan: it needs \"feedline_plan\" and \"steps\"");
    }
    int version = plan.get("feedline_plan").getAsInt();
    if (version > PLAN_VERSION) {
      throw new IllegalArgumentException("this plan has format version " + version + ", and needs a newer library");
    }
    return new Dataset(all);
  }

  /** Returns the text of a plan file, for {@code feedline run} or Python's {@code feedline.from_json}. */
  public String toJson() {
    JsonObject plan = new JsonObject();
    plan.addProperty("feedline_plan", PLAN_VERSION);
    plan.add("steps", steps);
    return plan.toString();
  }

  /** Starts one epoch with a random seed. Close the loader when you are done with it. */
  public Loader loader() {
    return loader(options -> {});
  }

  /**
   * Starts the pipeline. Close the loader when you are done with it.
   *
   * @throws FeedlineException if the {@code feedline} command cannot be started
   */
  public Loader loader(Consumer<LoaderOptions> options) {
    LoaderOptions chosen = new LoaderOptions();
    options.accept(chosen);
    return new Loader(toJson(), chosen);
  }

  @Override
  Dataset then(String op, Arguments arguments) {
    JsonArray longer = new JsonArray();
    longer.addAll(steps);
    longer.add(arguments.toCall("op", op));
    return new Dataset(longer);
  }

  /** Chooses among the datasets that the last step gives. Only for a dataset that {@link #then} has just made. */
  Dataset part(int part) {
    steps.get(steps.size() - 1).getAsJsonObject().addProperty("part", part);
    return this;
  }

  @Override
  public String toString() {
    return toJson();
  }
}
