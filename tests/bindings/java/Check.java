import feedline.Dataset;
import feedline.Feedline;
import feedline.Loader;
import feedline.LoaderOptions;
import java.lang.reflect.Method;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;

/** Usage: Check CLASS [METHOD]. Runs that method, or else all of the class's public ones. */
public final class Check {
  static final Path SAMPLE = Path.of(System.getenv("SAMPLE"));

  public static void main(String[] arguments) throws Exception {
    Class<?> checks = Class.forName(arguments[0]);
    for (Method method : checks.getMethods()) {
      if (method.getDeclaringClass() == checks && (arguments.length == 1 || method.getName().equals(arguments[1]))) {
        method.invoke(null);
        System.out.println("passed " + method.getName());
      }
    }
  }

  static void equal(Object expected, Object got) {
    if (!Objects.deepEquals(expected, got)) {
      throw new AssertionError(java.util.Arrays.deepToString(new Object[] {"expected", expected, "got", got}));
    }
  }

  static void fails(Class<? extends RuntimeException> kind, String message, Runnable action) {
    try {
      action.run();
    } catch (RuntimeException e) {
      if (kind.isInstance(e) && e.getMessage().contains(message)) {
        return;
      }
      throw new AssertionError("expected " + message, e);
    }
    throw new AssertionError("nothing was thrown, and expected " + message);
  }

  /** A loader whose producer is a shell script. In it, `batch` writes the sample's batch, and `end` its marker. */
  static Loader scripted(String script, Consumer<LoaderOptions> options) {
    String functions =
        "batch() { head -c $BATCH_BYTES \"$SAMPLE\"; }; end() { tail -c +$((BATCH_BYTES + 1)) \"$SAMPLE\"; }; ";
    // The plan is longer than a pipe holds, and no script reads it.
    Dataset plan = Feedline.numpySlices(List.of("x".repeat(200_000)));
    String whole = "exec <&-; " + functions + script;
    return plan.loader(o -> options.accept(o.command("sh", "-c", whole, "sh").log(line -> {})));
  }

  static Loader scripted(String script) {
    return scripted(script, o -> {});
  }
}
