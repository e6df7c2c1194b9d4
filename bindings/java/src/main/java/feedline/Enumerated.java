package feedline;

/** A member of one of the generated enums. */
interface Enumerated {
  /** Returns its name in a plan file, such as {@code vision.Inter.BICUBIC}. */
  String planName();
}
