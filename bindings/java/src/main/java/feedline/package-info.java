/**
 * Builds a feedline plan, runs it in a child process, and reads its batches.
 *
 * <p>Start from a source in {@link feedline.Feedline}, add the steps of {@link feedline.Dataset}, and open a {@link
 * feedline.Loader}. The builders have the names of the Python API in camel case. Where one takes an {@code Object},
 * {@link feedline.Values} says what you can pass.
 */
package feedline;
