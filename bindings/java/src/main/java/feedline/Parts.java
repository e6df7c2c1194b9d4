package feedline;

import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;

/** Makes views of the parts of a value that has a shape. */
interface Parts {
  /** Returns a view of the elements from {@code first} on. */
  Value part(String name, long first, long[] shape);

  /** Returns a view of each row along the first axis. */
  static List<Value> rows(String name, long[] shape, Parts parts) {
    long[] row = Arrays.copyOfRange(shape, 1, shape.length);
    return IntStream.range(0, Math.toIntExact(shape[0]))
        .mapToObj(i -> parts.part(name + "[" + i + "]", i * Tensor.count(row), row))
        .toList();
  }
}
