package feedline;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;

/**
 * Numbers with a shape, in row-major order.
 *
 * <p>Each buffer method returns a new view of the same memory, which is never reused for a later batch. It throws
 * {@link IllegalStateException} if the elements have another type. Unsigned integers come in the signed buffer of
 * their width; the {@code to...Array} methods copy them with their true values.
 */
public final class Tensor implements Value {
  private final String name;
  private final DType dtype;
  private final long[] shape;
  private final ByteBuffer data;
  private final String originalType;

  Tensor(String name, DType dtype, long[] shape, ByteBuffer data, String originalType) {
    this.name = name;
    this.dtype = dtype;
    this.shape = shape;
    this.data = data;
    this.originalType = originalType;
  }

  /** Returns the type of the elements. */
  public DType dtype() {
    return dtype;
  }

  /** Returns the length of each axis. A scalar has none. */
  public long[] shape() {
    return shape.clone();
  }

  /** Returns the number of elements. */
  public int size() {
    return data.limit() / dtype.byteSize();
  }

  /**
   * Returns NumPy's name for the type, if it travels as another one. A {@code complex64} is two floats on an added last
   * axis. A {@code datetime64[us]} is an INT64 count of that unit since 1970, with {@link Long#MIN_VALUE} for no time.
   */
  public Optional<String> originalType() {
    return Optional.ofNullable(originalType);
  }

  /** Returns the little-endian bytes, whatever the type. */
  public ByteBuffer buffer() {
    return data.duplicate().order(ByteOrder.LITTLE_ENDIAN);
  }

  /** Returns UINT8, INT8 or BOOL elements. */
  public ByteBuffer bytes() {
    return bufferOf(DType.UINT8, DType.INT8, DType.BOOL);
  }

  /** Returns INT16 or UINT16 elements, or the bits of FLOAT16 ones. */
  public ShortBuffer shorts() {
    return bufferOf(DType.INT16, DType.UINT16, DType.FLOAT16).asShortBuffer();
  }

  /** Returns INT32 or UINT32 elements. */
  public IntBuffer ints() {
    return bufferOf(DType.INT32, DType.UINT32).asIntBuffer();
  }

  /** Returns INT64 or UINT64 elements. */
  public LongBuffer longs() {
    return bufferOf(DType.INT64, DType.UINT64).asLongBuffer();
  }

  /** Returns FLOAT32 elements. */
  public FloatBuffer floats() {
    return bufferOf(DType.FLOAT32).asFloatBuffer();
  }

  /** Returns FLOAT64 elements. */
  public DoubleBuffer doubles() {
    return bufferOf(DType.FLOAT64).asDoubleBuffer();
  }

  /**
   * Copies integers of any width, or booleans as 0 and 1.
   *
   * @throws ArithmeticException if a UINT64 element is above {@link Long#MAX_VALUE}
   */
  public long[] toLongArray() {
    ByteBuffer bytes = buffer();
    long[] values = new long[size()];
    for (int i = 0; i < values.length; i++) {
      values[i] = nextInteger(bytes);
      if (dtype == DType.UINT64 && values[i] < 0) {
        throw new ArithmeticException(this + " has " + Long.toUnsignedString(values[i]) + ", too large for a long");
      }
    }
    return values;
  }

  /** Copies elements of any type, each rounded to a float. */
  public float[] toFloatArray() {
    ByteBuffer bytes = buffer();
    float[] values = new float[size()];
    if (dtype == DType.FLOAT32) {
      bytes.asFloatBuffer().get(values);
    } else {
      for (int i = 0; i < values.length; i++) {
        values[i] = (float) nextNumber(bytes);
      }
    }
    return values;
  }

  /** Copies elements of any type, each rounded to a double. */
  public double[] toDoubleArray() {
    ByteBuffer bytes = buffer();
    double[] values = new double[size()];
    Arrays.setAll(values, i -> nextNumber(bytes));
    return values;
  }

  @Override
  public Tensor asTensor() {
    return this;
  }

  @Override
  public List<Value> asList() {
    return shape.length == 0 ? Value.super.asList() : Parts.rows(name, shape, this::part);
  }

  @Override
  public String toString() {
    return name + " (" + dtype + " " + Arrays.toString(shape) + ")";
  }

  Tensor named(String newName, String newOriginalType) {
    return new Tensor(newName, dtype, shape, data, newOriginalType);
  }

  /** Returns a view of the elements from {@code first} on. */
  Tensor part(String partName, long first, long[] partShape) {
    int width = dtype.byteSize();
    ByteBuffer part = data.slice(Math.toIntExact(first * width), Math.toIntExact(count(partShape) * width));
    return new Tensor(partName, dtype, partShape, part, originalType);
  }

  static long count(long[] shape) {
    long count = 1;
    for (long side : shape) {
      count = Math.multiplyExact(count, side);
    }
    return count;
  }

  private ByteBuffer bufferOf(DType... accepted) {
    // An empty list in the data has no type of its own, and arrives as FLOAT64 among members of any type.
    if (size() > 0 && !Arrays.asList(accepted).contains(dtype)) {
      throw new IllegalStateException(
          this + " is not " + Arrays.toString(accepted) + "; use toFloatArray or toLongArray, or add TypeCast");
    }
    return buffer();
  }

  private long nextInteger(ByteBuffer bytes) {
    return switch (dtype) {
      case BOOL, INT8 -> bytes.get();
      case UINT8 -> Byte.toUnsignedLong(bytes.get());
      case INT16 -> bytes.getShort();
      case UINT16 -> Short.toUnsignedLong(bytes.getShort());
      case INT32 -> bytes.getInt();
      case UINT32 -> Integer.toUnsignedLong(bytes.getInt());
      case INT64, UINT64 -> bytes.getLong();
      case FLOAT16, FLOAT32, FLOAT64 -> throw new IllegalStateException(this + " is not integers");
    };
  }

  private double nextNumber(ByteBuffer bytes) {
    return switch (dtype) {
      case FLOAT16 -> ofHalf(bytes.getShort());
      case FLOAT32 -> bytes.getFloat();
      case FLOAT64 -> bytes.getDouble();
      case UINT64 -> ofUnsigned(bytes.getLong());
      default -> nextInteger(bytes);
    };
  }

  private static double ofUnsigned(long bits) {
    return (bits >>> 32) * 0x1p32 + (bits & 0xFFFF_FFFFL);
  }

  // Float.float16ToFloat needs JDK 20.
  private static double ofHalf(short bits) {
    int exponent = (bits >> 10) & 0x1F;
    int fraction = bits & 0x3FF;
    double magnitude =
        switch (exponent) {
          case 0 -> fraction * 0x1p-24;
          case 0x1F -> fraction == 0 ? Double.POSITIVE_INFINITY : Double.NaN;
          default -> Math.scalb(0x400 + (double) fraction, exponent - 25);
        };
    return bits < 0 ? -magnitude : magnitude;
  }
}
