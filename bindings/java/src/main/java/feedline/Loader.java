package feedline;

import feedline.FrameReader.Frame;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Iterator;
import java.util.NoSuchElementException;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.TimeUnit;
import java.util.function.IntFunction;

/**
 * The batches of all epochs, from a {@code feedline run} process. Open one with {@link Dataset#loader}.
 *
 * <p>Iteration ends only when the pipeline says that it is complete. If it fails or its process dies, the iterator
 * throws {@link FeedlineException}, then and on every later call. It also throws on a timeout or an interrupt, but
 * those lose nothing, and you may go on.
 *
 * <p>One thread iterates. Any thread may call {@link #state} and {@link #close}. The loader reads one batch ahead on a
 * thread of its own.
 */
public final class Loader implements Iterable<Batch>, AutoCloseable {
  private static final int CHECK_MILLIS = 100;

  // What a dead process left in the pipe arrives at once. A count, unlike a deadline, outlasts a pause of the JVM.
  private static final int CHECKS_AFTER_DEATH = 20;

  private record Arrival(Frame frame, Throwable failure) {
    static Arrival from(FrameReader frames) {
      try {
        return new Arrival(frames.read(), null);
      } catch (IOException | RuntimeException | Error e) {
        // Even an OutOfMemoryError must reach the loop, which would otherwise wait for ever.
        return new Arrival(null, e);
      }
    }

    boolean isBatch() {
      return frame != null && frame.batch() != null;
    }
  }

  private final Producer producer;
  private final Thread reader;
  private final Duration timeout;
  private final SynchronousQueue<Arrival> arrivals = new SynchronousQueue<>();
  private volatile String state;
  private volatile boolean closed;
  private Batch upcoming;
  private boolean complete;
  private FeedlineException failure;

  Loader(String plan, LoaderOptions options) {
    state = options.state;
    timeout = options.timeout;
    producer = new Producer(options);
    IntFunction<ByteBuffer> allocator = options.allocator;
    reader = Producer.daemon("feedline-reader", () -> readAhead(plan, allocator));
    reader.start();
  }

  /**
   * Returns an iterator over the batches that have not been delivered yet, so a loop after a {@code break} goes on.
   *
   * @throws IllegalStateException if the loader is closed, or all its epochs are over
   */
  @Override
  public Iterator<Batch> iterator() {
    checkOpen();
    if (complete) {
      throw new IllegalStateException("one loop covers all of a loader's epochs, and it has ended; set epochs(...)");
    }
    return new Iterator<>() {
      @Override
      public boolean hasNext() {
        return advance();
      }

      @Override
      public Batch next() {
        if (!advance()) {
          throw new NoSuchElementException("all epochs are over");
        }
        Batch batch = upcoming;
        upcoming = null;
        state = batch.state();
        return batch;
      }
    };
  }

  /**
   * Returns the position after the last batch that was delivered, as JSON for {@link LoaderOptions#state}. It can be
   * called at any time, also after a failure or {@link #close}.
   */
  public String state() {
    return state;
  }

  /** Ends the process and its workers, and returns when they are gone. Any that take over 5 seconds are killed. */
  @Override
  public void close() {
    closed = true;
    release();
  }

  private synchronized void release() {
    reader.interrupt();
    producer.stop();
  }

  private void readAhead(String plan, IntFunction<ByteBuffer> allocator) {
    try (InputStream output = producer.run(plan)) {
      FrameReader frames = new FrameReader(output, allocator);
      Arrival arrival = Arrival.from(frames);
      producer.started();
      for (; arrival.isBatch(); arrival = Arrival.from(frames)) {
        arrivals.put(arrival);
      }
      arrivals.put(arrival);
    } catch (InterruptedException | IOException e) {
      // The loader is closed, or the pipe failed to close after its last frame. Nobody waits for more.
    }
  }

  private boolean advance() {
    checkOpen();
    if (upcoming == null && !complete && failure == null) {
      Arrival arrival = awaitArrival();
      checkOpen();
      if (arrival.isBatch()) {
        upcoming = arrival.frame().batch();
      } else {
        finish(arrival);
      }
    }
    if (failure != null) {
      throw failure;
    }
    return upcoming != null;
  }

  private void finish(Arrival last) {
    if (last.frame() != null) {
      producer.awaitExit();
      state = last.frame().state();
      complete = last.frame().error() == null;
      failure = complete ? null : new FeedlineException(last.frame().error());
    } else if (last.failure() instanceof IOException) {
      failure = new FeedlineException(producer.describeEnd(), last.failure());
    } else if (last.failure() instanceof FeedlineException) {
      failure = new FeedlineException(last.failure().getMessage());
    } else {
      failure = new FeedlineException("cannot read a batch: " + last.failure(), last.failure());
    }
    release();
  }

  /** A pipe need not end with its process, since a child of that process may hold it open. So this watches both. */
  private Arrival awaitArrival() {
    long start = System.nanoTime();
    for (int checksAfterDeath = 0; checksAfterDeath < CHECKS_AFTER_DEATH; ) {
      try {
        Arrival arrival = arrivals.poll(CHECK_MILLIS, TimeUnit.MILLISECONDS);
        if (arrival != null) {
          return arrival;
        }
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
        throw new FeedlineException("interrupted while waiting for a batch", e);
      }
      checkOpen();
      if (!producer.isAlive()) {
        checksAfterDeath++;
      } else if (timeout != null && Duration.ofNanos(System.nanoTime() - start).compareTo(timeout) >= 0) {
        throw new FeedlineException("feedline gave no batch within the timeout of " + timeout.toMillis() + " ms");
      }
    }
    return new Arrival(null, new IOException("its output is still open, but nothing arrives"));
  }

  private void checkOpen() {
    if (closed) {
      throw new IllegalStateException("the loader is closed");
    }
  }
}
