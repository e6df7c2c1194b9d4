package feedline;

import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.function.IntFunction;

/** The settings of a {@link Loader}, for {@link Dataset#loader(Consumer)}. */
public final class LoaderOptions {
  /** What happens to a sample that cannot be read or transformed. */
  public enum OnError {
    /** The loader throws when it reaches the sample. */
    RAISE,
    /** The sample is left out, with a warning. */
    SKIP,
    /** Another sample takes its place, with a warning. */
    REPLACE
  }

  /** The state of a loader that has delivered nothing. It is not empty, so that a file cut to nothing is refused. */
  static final String BEGINNING = "null";

  private final Map<String, String> flags = new LinkedHashMap<>();
  private List<String> command = List.of("feedline");
  final Map<String, String> environment = new HashMap<>();
  Path directory;
  String state = BEGINNING;
  Duration timeout;
  IntFunction<ByteBuffer> allocator = ByteBuffer::allocate;
  Consumer<String> log = line -> System.err.println(line);

  LoaderOptions() {}

  /** Sets the seed of all shuffles and random operators, read as unsigned. By default, one is drawn. */
  public LoaderOptions seed(long seed) {
    flags.put("--seed", Long.toUnsignedString(seed));
    return this;
  }

  /** Sets the number of epochs, including those before a saved state. The default is 1. */
  public LoaderOptions epochs(int epochs) {
    return count("epochs", epochs, 1);
  }

  /** Sets the number of workers, which changes no batch. The default is the number of available cores. */
  public LoaderOptions workers(int workers) {
    return count("workers", workers, 0);
  }

  /** Sets what happens to a bad sample. The default is {@link OnError#RAISE}. */
  public LoaderOptions onError(OnError onError) {
    flags.put("--on-error", onError.name().toLowerCase(Locale.ROOT));
    return this;
  }

  /**
   * Resumes from {@link Loader#state}, or from the JSON of Python's {@code state_dict()}, with that state's seed. Null
   * starts from the beginning.
   */
  public LoaderOptions state(String state) {
    if (state != null && state.isBlank()) {
      throw new IllegalArgumentException("the state is empty; pass null to start from the beginning");
    }
    this.state = state == null ? BEGINNING : state;
    return this;
  }

  /** Sets how long to wait for one batch, including the start before the first. By default there is no limit. */
  public LoaderOptions timeout(Duration timeout) {
    if (timeout.isNegative() || timeout.isZero()) {
      throw new IllegalArgumentException("timeout must be positive, not " + timeout);
    }
    this.timeout = timeout;
    return this;
  }

  /**
   * Sets what makes a new buffer of a given size for each tensor, on the loader's thread. The default uses the heap.
   * Pass {@code ByteBuffer::allocateDirect} for a native library that reads buffers in place.
   */
  public LoaderOptions allocator(IntFunction<ByteBuffer> allocator) {
    this.allocator = Objects.requireNonNull(allocator);
    return this;
  }

  /** Sets what gets each line of feedline's warnings, on the loader's thread. The default is {@code System.err}. */
  public LoaderOptions log(Consumer<String> log) {
    this.log = Objects.requireNonNull(log);
    return this;
  }

  /** Sets how to start feedline, such as {@code "python3", "-m", "feedline"}. The default is {@code "feedline"}. */
  public LoaderOptions command(String program, String... arguments) {
    List<String> words = new ArrayList<>(List.of(program));
    words.addAll(List.of(arguments));
    command = words;
    return this;
  }

  /** Sets an environment variable for feedline, which also inherits those of this process. */
  public LoaderOptions environment(String name, String value) {
    environment.put(Objects.requireNonNull(name), Objects.requireNonNull(value));
    return this;
  }

  /** Sets the folder that relative paths in the plan count from. The default is the working directory. */
  public LoaderOptions directory(Path directory) {
    this.directory = Objects.requireNonNull(directory);
    return this;
  }

  List<String> commandLine() {
    List<String> words = new ArrayList<>(command);
    words.addAll(List.of("run", "-", "--safetensors"));
    flags.forEach((flag, value) -> words.addAll(List.of(flag, value)));
    return words;
  }

  private LoaderOptions count(String name, int value, int least) {
    if (value < least) {
      throw new IllegalArgumentException(name + " must be at least " + least + ", not " + value);
    }
    flags.put("--" + name, Integer.toString(value));
    return this;
  }
}
