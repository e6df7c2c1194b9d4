package feedline;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;

/** The {@code feedline run} process. Every wait here is bounded, and none is cut short by an interrupt. */
final class Producer {
  private static final long PATIENCE_NANOS = TimeUnit.SECONDS.toNanos(5);
  private static final int KEPT_CHARACTERS = 8192;

  private final Process process;
  private final Path stateFile;
  private final Thread logger;
  private final Set<ProcessHandle> descendants = ConcurrentHashMap.newKeySet();
  private final StringBuffer lastWords = new StringBuffer();

  Producer(LoaderOptions options) {
    List<String> command = options.commandLine();
    stateFile = options.state.strip().equals(LoaderOptions.BEGINNING) ? null : saved(options.state);
    if (stateFile != null) {
      command.addAll(List.of("--state", stateFile.toString()));
    }
    ProcessBuilder builder = new ProcessBuilder(command);
    builder.directory(options.directory == null ? null : options.directory.toFile());
    builder.environment().put("PYTHONIOENCODING", "utf-8");
    builder.environment().putAll(options.environment);
    try {
      process = builder.start();
    } catch (IOException e) {
      deleteState();
      throw new FeedlineException(e.getMessage() + ". Install feedline, or say where it is with command(...)", e);
    }
    Consumer<String> log = options.log;
    logger = daemon("feedline-log", () -> forwardErrors(log));
    logger.start();
  }

  static Thread daemon(String name, Runnable task) {
    Thread thread = new Thread(task, name);
    thread.setDaemon(true);
    return thread;
  }

  /** Hands over the plan, and returns the stream of batches. It blocks until the process has read the plan. */
  InputStream run(String plan) {
    try (OutputStream input = process.getOutputStream()) {
      input.write(plan.getBytes(UTF_8));
    } catch (IOException e) {
      // The process has gone. Its output ends too, and then its own message is reported.
    }
    return process.getInputStream();
  }

  boolean isAlive() {
    return process.isAlive();
  }

  /** Lets a process that has written all it will write finish in its own time. */
  void awaitExit() {
    await(() -> !process.isAlive());
  }

  /** Says how the process ended, and what it last printed. */
  String describeEnd() {
    awaitExit();
    await(() -> !logger.isAlive(), TimeUnit.SECONDS.toNanos(1));
    String how = process.isAlive() ? "closed its output" : "ended with exit code " + process.exitValue();
    if (!process.isAlive() && process.exitValue() == 128 + 9) {
      how += " (killed, perhaps for lack of memory)";
    }
    String words = lastWords.toString().strip();
    return "feedline " + how + " before its final marker" + (words.isEmpty() ? "" : ":\n" + words);
  }

  /** Ends the process and all that it has started. */
  void stop() {
    noteDescendants();
    // Process.destroy would also close the input, and so wait for a write that is blocked on it.
    process.toHandle().destroy();
    descendants.forEach(ProcessHandle::destroy);
    // An orphan counts as alive until something reaps it, but it has no command any more.
    BooleanSupplier gone =
        () -> !process.isAlive() && descendants.stream().noneMatch(p -> p.isAlive() && p.info().command().isPresent());
    await(gone);
    process.toHandle().destroyForcibly();
    descendants.forEach(ProcessHandle::destroyForcibly);
    await(gone);
    deleteState();
  }

  /** Called at the first frame, by when the state has been read, and a wrapper script has started feedline itself. */
  void started() {
    deleteState();
    noteDescendants();
  }

  // Once their parent is gone, they can no longer be found.
  private void noteDescendants() {
    if (process.isAlive()) {
      process.descendants().forEach(descendants::add);
    }
  }

  private void deleteState() {
    if (stateFile != null) {
      stateFile.toFile().delete();
    }
  }

  // The state of a mix of many inputs can be longer than the system lets an argument be.
  private static Path saved(String state) {
    try {
      return Files.writeString(Files.createTempFile("feedline-state-", ".json"), state).toAbsolutePath();
    } catch (IOException e) {
      throw new FeedlineException("cannot write the state to a temporary file: " + e, e);
    }
  }

  private void forwardErrors(Consumer<String> log) {
    try (BufferedReader errors = process.errorReader(UTF_8)) {
      for (String line = errors.readLine(); line != null; line = errors.readLine()) {
        lastWords.append(line).append('\n').delete(0, Math.max(0, lastWords.length() - KEPT_CHARACTERS));
        try {
          log.accept(line);
        } catch (RuntimeException e) {
          // The pipe must still be read, or the process would fail on its next warning.
          Thread.currentThread().getUncaughtExceptionHandler().uncaughtException(Thread.currentThread(), e);
        }
      }
    } catch (IOException e) {
      // The pipe is closed, so there is nothing more to forward.
    }
  }

  private static void await(BooleanSupplier done) {
    await(done, PATIENCE_NANOS);
  }

  private static void await(BooleanSupplier done, long nanos) {
    boolean interrupted = false;
    for (long start = System.nanoTime(); !done.getAsBoolean() && System.nanoTime() - start < nanos; ) {
      interrupted |= Thread.interrupted();
      LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(5));
    }
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
  }
}
