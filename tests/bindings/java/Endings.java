import feedline.*;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.function.IntFunction;

/** Every way in which a producer can end, played by shell scripts. */
public final class Endings {
  private static final String AFTER_BATCH = "{\"epoch\": 3}";

  private static void failsAfterOneBatch(String script, String message) {
    try (Loader loader = Check.scripted("batch; " + script)) {
      Iterator<Batch> batches = loader.iterator();
      batches.next();
      Check.fails(FeedlineException.class, message, batches::hasNext);
      Check.fails(FeedlineException.class, message, loader.iterator()::hasNext);
      Check.equal(AFTER_BATCH, loader.state());
      Check.equal(0L, ProcessHandle.current().descendants().count());
    }
  }

  private static boolean runs(String pid) {
    return ProcessHandle.of(Long.parseLong(pid)).flatMap(process -> process.info().command()).isPresent();
  }

  public static void theStateCountsOnlyWhatWasDelivered() {
    Loader loader = Check.scripted("batch; batch; end");
    for (Batch batch : loader) {
      break;
    }
    Iterator<Batch> rest = loader.iterator();
    Check.equal(AFTER_BATCH, rest.next().state());
    Check.equal(AFTER_BATCH, loader.state());
    Check.equal(List.of(false, false, "{\"epoch\": 4}"), List.of(rest.hasNext(), rest.hasNext(), loader.state()));
    Check.fails(IllegalStateException.class, "set epochs", loader::iterator);
    loader.close();
    loader.close();
    Check.fails(IllegalStateException.class, "closed", rest::hasNext);
  }

  public static void aLookAheadIsNoDelivery() {
    try (Loader loader = Check.scripted("batch; end")) {
      Check.equal(true, loader.iterator().hasNext());
      String beginning = loader.state();
      try (Loader again = Check.scripted("case \"$*\" in *--state*) exit;; esac; end", o -> o.state(beginning))) {
        Check.equal(false, again.iterator().hasNext());
      }
    }
    Check.fails(IllegalArgumentException.class, "state is empty", () -> Check.scripted("end", o -> o.state("")));
  }

  public static void aStreamCutAnywhereIsNoEnd() {
    failsAfterOneBatch("exit 0", "exit code 0 before its final marker");
    for (String bytes : List.of("3", "8", "20", "$((BATCH_BYTES - 1))")) {
      failsAfterOneBatch("batch | head -c " + bytes, "before its final marker");
    }
    failsAfterOneBatch("end | head -c 40", "before its final marker");
  }

  public static void aDeathComesWithTheLastWords() {
    failsAfterOneBatch("seq 50000 >&2; printf 'no room for \\347\\214\\253' >&2; kill -9 $$", "\n50000\nno room for 猫");
    failsAfterOneBatch("kill -9 $$", "exit code 137 (killed");
  }

  public static void otherOutputIsRefused() {
    failsAfterOneBatch("echo 'Welcome to this machine'; exec sleep 60", "not a stream of safetensors");
    failsAfterOneBatch("batch | sed 's/stream\":\"1/stream\":\"2/'", "format version 2");
    failsAfterOneBatch("batch | sed 's/\\[2,3,2]/[2,3,3]/'", "image do not fit its shape");
    failsAfterOneBatch("batch | sed 's/F32/X32/'", "no type X32");
  }

  public static void aColumnBeyondABufferIsRefusedByName() throws Exception {
    byte[] header =
        """
        {"__metadata__": {"feedline_stream": "1"},
         "clip": {"dtype": "U8", "shape": [2, 1073741824], "data_offsets": [0, 2147483648]}}"""
            .getBytes(StandardCharsets.UTF_8);
    ByteBuffer frame = ByteBuffer.allocate(16 + header.length).order(ByteOrder.LITTLE_ENDIAN);
    frame.putLong(8 + header.length + (1L << 31)).putLong(header.length).put(header);
    Files.write(Path.of("large"), frame.array());
    failsAfterOneBatch("cat large", "clip takes 2147483648 bytes");
  }

  public static void aChildThatHoldsThePipeIsNoReasonToWait() throws Exception {
    BlockingQueue<String> lines = new LinkedBlockingQueue<>();
    try (Loader loader = Check.scripted("sleep 60 & echo $! >&2; batch; wait", o -> o.log(lines::add))) {
      Iterator<Batch> batches = loader.iterator();
      batches.next();
      String child = lines.take();
      ProcessHandle.current().children().forEach(ProcessHandle::destroyForcibly);
      Check.fails(FeedlineException.class, "exit code 137", batches::hasNext);
      Check.equal(false, runs(child));
    }
  }

  public static void closeEndsAWaitAndEvenAStubbornChild() throws Exception {
    BlockingQueue<String> lines = new LinkedBlockingQueue<>();
    String script = "trap '' TERM; sleep 60 & echo $! >&2; echo \"$5\" >&2; wait";
    Loader loader = Check.scripted(script, o -> o.log(lines::add).state("{}"));
    Iterator<Batch> batches = loader.iterator();
    String child = lines.take();
    Path state = Path.of(lines.take());
    Check.equal(List.of(true, "{}"), List.of(runs(child), Files.readString(state)));
    var waiting = CompletableFuture.runAsync(() -> Check.fails(IllegalStateException.class, "closed", batches::next));
    loader.close();
    waiting.get(30, TimeUnit.SECONDS);
    Check.equal(List.of(false, false), List.of(runs(child), Files.exists(state)));
    Check.equal(0L, ProcessHandle.current().descendants().count());
  }

  public static void aTimeoutOrAnInterruptLosesNothing() throws Exception {
    String script = "until [ -e go ]; do sleep 0.1; done; batch; end";
    try (Loader loader = Check.scripted(script, o -> o.timeout(Duration.ofMillis(1)))) {
      Iterator<Batch> batches = loader.iterator();
      Check.fails(FeedlineException.class, "timeout of 1 ms", batches::hasNext);
      Thread.currentThread().interrupt();
      Check.fails(FeedlineException.class, "interrupted", batches::hasNext);
      Check.equal(true, Thread.interrupted());
      Files.createFile(Path.of("go"));
      while (true) {
        try {
          Check.equal(AFTER_BATCH, batches.next().state());
          return;
        } catch (FeedlineException e) {
          Check.equal(true, e.getMessage().contains("timeout"));
        }
      }
    }
  }

  public static void aLackOfMemoryReachesTheLoop() {
    IntFunction<ByteBuffer> full =
        size -> {
          throw new OutOfMemoryError("full");
        };
    try (Loader loader = Check.scripted("batch; end", o -> o.allocator(full))) {
      Check.fails(FeedlineException.class, "OutOfMemoryError: full", loader.iterator()::hasNext);
    }
  }

  public static void aMissingCommandSaysWhatToDo() {
    Check.fails(FeedlineException.class, "Install feedline", () -> Check.scripted("", o -> o.command("./nowhere")));
  }
}
