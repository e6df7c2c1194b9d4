package feedline;

import java.util.List;
import java.util.Map;

/**
 * A column of a batch, or a part of one.
 *
 * <p>Ask for what you expect it to be. If it is something else, you get an {@link IllegalStateException} that says
 * what it is.
 */
public sealed interface Value permits Tensor, Strings, Value.Items, Value.Fields, Value.Missing {
  /** Returns it as numbers. */
  default Tensor asTensor() {
    throw isNot("numbers");
  }

  /** Returns it as text or byte strings. */
  default Strings asStrings() {
    throw isNot("text or bytes");
  }

  /** Returns the members of a ragged column or a list, or the rows of a tensor along its first axis. */
  default List<Value> asList() {
    throw isNot("a list");
  }

  /** Returns the fields of a nested record, in their order. */
  default Map<String, Value> asMap() {
    throw isNot("a record");
  }

  /** Returns whether it is Python's {@code None}. */
  default boolean isMissing() {
    return this instanceof Missing;
  }

  private IllegalStateException isNot(String wanted) {
    return new IllegalStateException(this + " is not " + wanted);
  }

  /** Values that do not form one tensor. */
  record Items(String name, List<Value> asList) implements Value {
    @Override
    public String toString() {
      return name + " (a list of " + asList.size() + ")";
    }
  }

  /** Values with names. */
  record Fields(String name, Map<String, Value> asMap) implements Value {
    @Override
    public String toString() {
      return name + " (a record of " + asMap.keySet() + ")";
    }
  }

  /** A value that the data lacks. */
  record Missing(String name) implements Value {
    @Override
    public String toString() {
      return name + " (missing)";
    }
  }
}
