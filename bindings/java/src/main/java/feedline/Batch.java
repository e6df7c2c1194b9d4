package feedline;

import java.util.List;
import java.util.Map;
import java.util.NoSuchElementException;

/** One batch. It stays valid for as long as you keep it, also after its loader is closed. */
public final class Batch {
  private final Map<String, Value> columns;
  private final String state;
  private final int epoch;

  Batch(Map<String, Value> columns, String state, int epoch) {
    this.columns = columns;
    this.state = state;
    this.epoch = epoch;
  }

  /** Returns all columns, in the dataset's order. */
  public Map<String, Value> columns() {
    return columns;
  }

  /**
   * Returns a column of any kind.
   *
   * @throws NoSuchElementException if there is none of that name
   */
  public Value get(String column) {
    Value value = columns.get(column);
    if (value == null) {
      throw new NoSuchElementException("there is no column " + column + "; the batch has " + columns.keySet());
    }
    return value;
  }

  /** Returns a column of numbers. */
  public Tensor tensor(String column) {
    return get(column).asTensor();
  }

  /** Returns a column of text or byte strings. */
  public Strings strings(String column) {
    return get(column).asStrings();
  }

  /** Returns a ragged column of numbers: a tensor for each sample. */
  public List<Tensor> ragged(String column) {
    return get(column).asList().stream().map(Value::asTensor).toList();
  }

  /** Returns the epoch that this batch belongs to, counted from 0. */
  public int epoch() {
    return epoch;
  }

  /** Returns the position after this batch as JSON, for {@link LoaderOptions#state}. */
  public String state() {
    return state;
  }

  @Override
  public String toString() {
    return "Batch" + columns.values();
  }
}
