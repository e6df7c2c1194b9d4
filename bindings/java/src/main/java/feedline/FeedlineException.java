package feedline;

/** The pipeline failed, or its process could not start, died or fell silent. */
public final class FeedlineException extends RuntimeException {
  private static final long serialVersionUID = 1;

  FeedlineException(String message) {
    super(message);
  }

  FeedlineException(String message, Throwable cause) {
    super(message, cause);
  }
}
