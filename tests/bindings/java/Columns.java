import feedline.*;
import java.nio.ByteBuffer;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.ShortBuffer;
import java.util.List;
import java.util.NoSuchElementException;
import java.util.Optional;

/** Reads the stored sample of the stream, whose values are in tests/formats/test_safetensors_stream.py. */
public final class Columns {
  private static final Batch BATCH = read();

  private static Batch read() {
    try (Loader loader = Check.scripted("batch; end", o -> o.allocator(ByteBuffer::allocateDirect))) {
      return loader.iterator().next();
    }
  }

  public static void numbersHaveTypesAndShapes() {
    Tensor image = BATCH.tensor("image");
    Check.equal(List.of(DType.FLOAT32, 12, true), List.of(image.dtype(), image.size(), image.floats().isDirect()));
    Check.equal(new long[] {2, 3, 2}, image.shape());
    Check.equal(FloatBuffer.wrap(new float[] {2, 2.25f}), image.asList().get(1).asList().get(1).asTensor().floats());
    Check.equal(2.75f, image.toFloatArray()[11]);
    Check.equal(ByteBuffer.wrap(new byte[] {1, 0, 1}), BATCH.tensor("flag").bytes());
    Check.equal(DoubleBuffer.wrap(new double[] {0.1}), BATCH.tensor("double").doubles());
    Check.equal(new long[0], BATCH.tensor("double").shape());
    Check.equal(new long[] {0, 3}, BATCH.tensor("empty").shape());
    Check.equal(IntBuffer.wrap(new int[] {0, -1}), BATCH.tensor("uint32").ints());
    Check.equal(Long.MAX_VALUE, BATCH.tensor("int64").longs().get(1));
    Check.equal(List.of("image", "flag", "half"), BATCH.columns().keySet().stream().limit(3).toList());
    Check.equal(3, BATCH.epoch());
  }

  public static void copiesHaveTheTrueValues() {
    for (int bits : new int[] {8, 16, 32}) {
      Check.equal(new long[] {-1L << bits - 1, (1L << bits - 1) - 1}, BATCH.tensor("int" + bits).toLongArray());
      Check.equal(new long[] {0, (1L << bits) - 1}, BATCH.tensor("uint" + bits).toLongArray());
    }
    Check.equal(new double[] {0, 0x1p64}, BATCH.tensor("uint64").toDoubleArray());
    Check.fails(ArithmeticException.class, "18446744073709551615", BATCH.tensor("uint64")::toLongArray);
    Check.equal(
        new float[] {0.5f, -2, 0x1p-24f, Float.POSITIVE_INFINITY, Float.NaN, 65504},
        BATCH.tensor("half").toFloatArray());
  }

  public static void typesThatSafetensorsLacksSayWhatTheyWere() {
    Check.equal(Optional.of("complex64"), BATCH.tensor("spectrum").originalType());
    Check.equal(new float[] {1, 2, 3, -4}, BATCH.tensor("spectrum").toFloatArray());
    Check.equal(Optional.of("datetime64[D]"), BATCH.tensor("day").originalType());
    Check.equal(new long[] {2, Long.MIN_VALUE}, BATCH.tensor("day").toLongArray());
    Check.equal(new long[] {2, 2}, BATCH.ragged("waves").get(1).shape());
    Check.equal(new double[] {2, 0, 0, 3}, BATCH.ragged("waves").get(1).toDoubleArray());
  }

  public static void textAndBytes() {
    Check.equal(List.of("a", "", "猫", "🐈"), BATCH.strings("猫").toList());
    Check.equal(List.of("猫", "🐈"), BATCH.get("猫").asList().get(1).asStrings().toList());
    Check.equal(new byte[] {-1, 0}, BATCH.strings("file").bytes(0));
    Check.equal(new byte[0], BATCH.strings("file").bytes(1));
  }

  public static void raggedNestedAndMissingValues() {
    List<Tensor> boxes = BATCH.ragged("boxes");
    Check.equal(new long[][] {{2, 2}, {0, 2}, {1, 2}}, boxes.stream().map(Tensor::shape).toArray());
    Check.equal(ShortBuffer.wrap(new short[] {5, 6}), boxes.get(2).shorts());
    List<Value> words = BATCH.get("words").asList();
    Check.equal(List.of(false, true, false), words.stream().map(Value::isMissing).toList());
    Check.equal(List.of("def"), words.get(2).asStrings().toList());
    Check.equal(new long[] {7, 8}, BATCH.get("meta").asMap().get("id").asTensor().toLongArray());
    Check.equal("x", BATCH.get("meta").asMap().get("tags").asList().get(0).asList().get(1).asStrings().get(0));
    Check.equal(true, BATCH.get("nothing").isMissing());
  }

  public static void askingForTheWrongThingSaysWhatIsThere() {
    Check.fails(NoSuchElementException.class, "no column img; the batch has [image, ", () -> BATCH.get("img"));
    Check.fails(IllegalStateException.class, "image (FLOAT32 [2, 3, 2]) is not [INT32", BATCH.tensor("image")::ints);
    Check.fails(IllegalStateException.class, "is not integers", BATCH.tensor("image")::toLongArray);
    Check.fails(IllegalStateException.class, "boxes (a list of 3) is not numbers", () -> BATCH.tensor("boxes"));
    Check.fails(IllegalStateException.class, "file (bytes [2]) is not text", BATCH.strings("file")::toList);
  }
}
