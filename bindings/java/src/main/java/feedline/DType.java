package feedline;

import java.util.Locale;

/** The type of a tensor's elements. */
public enum DType {
  BOOL("BOOL", 1),
  INT8("I8", 1),
  UINT8("U8", 1),
  INT16("I16", 2),
  UINT16("U16", 2),
  INT32("I32", 4),
  UINT32("U32", 4),
  INT64("I64", 8),
  UINT64("U64", 8),
  FLOAT16("F16", 2),
  FLOAT32("F32", 4),
  FLOAT64("F64", 8);

  private final String code;
  private final int byteSize;

  DType(String code, int byteSize) {
    this.code = code;
    this.byteSize = byteSize;
  }

  /** Returns how many bytes one element takes. */
  public int byteSize() {
    return byteSize;
  }

  String planName() {
    return name().toLowerCase(Locale.ROOT);
  }

  static DType ofSafetensors(String code) {
    for (DType dtype : values()) {
      if (dtype.code.equals(code)) {
        return dtype;
      }
    }
    throw new IllegalArgumentException("there is no type " + code);
  }
}
