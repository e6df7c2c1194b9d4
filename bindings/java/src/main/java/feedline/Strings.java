package feedline;

import java.nio.ByteBuffer;
import java.nio.LongBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;

/** Text or byte strings with a shape, in row-major order. */
public final class Strings implements Value {
  private final String name;
  private final boolean isText;
  private final long[] shape;
  private final ByteBuffer data;
  private final LongBuffer offsets;

  Strings(String name, boolean isText, long[] shape, ByteBuffer data, LongBuffer offsets) {
    this.name = name;
    this.isText = isText;
    this.shape = shape;
    this.data = data;
    this.offsets = offsets;
  }

  /** Returns whether the items are text, and not bytes. */
  public boolean isText() {
    return isText;
  }

  /** Returns the length of each axis. A single string has none. */
  public long[] shape() {
    return shape.clone();
  }

  /** Returns the number of items. */
  public int size() {
    return offsets.limit() - 1;
  }

  /** Returns a copy of one item's bytes. Text is UTF-8. */
  public byte[] bytes(int index) {
    int start = (int) offsets.get(Objects.checkIndex(index, size()));
    byte[] item = new byte[(int) offsets.get(index + 1) - start];
    data.get(start, item);
    return item;
  }

  /**
   * Returns one item's text.
   *
   * @throws IllegalStateException if the items are bytes
   */
  public String get(int index) {
    if (!isText) {
      throw new IllegalStateException(this + " is not text; call bytes(index)");
    }
    return new String(bytes(index), StandardCharsets.UTF_8);
  }

  /** Returns the text of all items. */
  public List<String> toList() {
    return IntStream.range(0, size()).mapToObj(this::get).toList();
  }

  @Override
  public Strings asStrings() {
    return this;
  }

  @Override
  public List<Value> asList() {
    return shape.length == 0 ? Value.super.asList() : Parts.rows(name, shape, this::part);
  }

  @Override
  public String toString() {
    return name + " (" + (isText ? "text " : "bytes ") + Arrays.toString(shape) + ")";
  }

  /** Returns a view of the items from {@code first} on. */
  Strings part(String partName, long first, long[] partShape) {
    LongBuffer part = offsets.slice(Math.toIntExact(first), Math.toIntExact(Tensor.count(partShape) + 1));
    return new Strings(partName, isText, partShape, data, part);
  }
}
