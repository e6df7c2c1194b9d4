package feedline;

import com.google.gson.JsonArray;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.DataInputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;

/** Reads the output of {@code feedline run --safetensors}. {@code docs/other-languages.md} has the layout. */
final class FrameReader {
  private static final int VERSION = 1;
  private static final int MAX_HEADER_BYTES = 100_000_000;
  private static final int MAX_TENSOR_BYTES = Integer.MAX_VALUE - 8;

  /** A batch, or else the final marker, which has an error if the pipeline failed. */
  record Frame(Batch batch, String state, String error) {}

  private record Entry(String name, DType dtype, long[] shape, long start, long stop) {}

  private final DataInputStream input;
  private final IntFunction<ByteBuffer> allocator;
  private final byte[] transfer = new byte[1 << 16];

  FrameReader(InputStream input, IntFunction<ByteBuffer> allocator) {
    this.input = new DataInputStream(input);
    this.allocator = allocator;
  }

  /** Returns the next frame, or throws {@link EOFException} if the input ends anywhere before the end of it. */
  Frame read() throws IOException {
    long frameBytes = Long.reverseBytes(input.readLong());
    long headerBytes = Long.reverseBytes(input.readLong());
    if (headerBytes < 2 || headerBytes > MAX_HEADER_BYTES || frameBytes < Long.BYTES + headerBytes) {
      throw new FeedlineException(
          "the command's output is not a stream of safetensors; if it is a script, it must print nothing itself");
    }
    byte[] text = new byte[(int) headerBytes];
    input.readFully(text);
    JsonObject header = JsonParser.parseString(new String(text, StandardCharsets.UTF_8)).getAsJsonObject();
    JsonObject metadata = header.remove("__metadata__").getAsJsonObject();
    int version = metadata.get("feedline_stream").getAsInt();
    if (version > VERSION) {
      throw new FeedlineException("the stream has format version " + version + ", and needs a newer Java library");
    }
    Layouts layouts = new Layouts(readTensors(header, frameBytes - Long.BYTES - headerBytes));
    String state = metadata.get("__state__").getAsString();
    if (metadata.get("__end__").getAsBoolean()) {
      return new Frame(null, state, metadata.has("__error__") ? metadata.get("__error__").getAsString() : null);
    }
    JsonArray columns = JsonParser.parseString(metadata.get("__columns__").getAsString()).getAsJsonArray();
    int epoch = JsonParser.parseString(state).getAsJsonObject().get("epoch").getAsInt();
    return new Frame(new Batch(layouts.fields("", columns), state, epoch), state, null);
  }

  private Map<String, Tensor> readTensors(JsonObject header, long dataBytes) throws IOException {
    List<Entry> entries = new ArrayList<>();
    for (String name : header.keySet()) {
      JsonObject entry = header.getAsJsonObject(name);
      DType dtype = DType.ofSafetensors(entry.get("dtype").getAsString());
      JsonArray range = entry.getAsJsonArray("data_offsets");
      entries.add(new Entry(name, dtype, Layouts.shape(entry), range.get(0).getAsLong(), range.get(1).getAsLong()));
    }
    entries.sort(Comparator.comparingLong(Entry::start).thenComparingLong(Entry::stop));
    long position = 0;
    for (Entry entry : entries) {
      long bytes = Math.multiplyExact(Tensor.count(entry.shape()), entry.dtype().byteSize());
      if (entry.start() != position || entry.stop() != position + bytes) {
        throw new FeedlineException("the stream is damaged: the bytes of " + entry.name() + " do not fit its shape");
      }
      if (bytes > MAX_TENSOR_BYTES) {
        throw new FeedlineException(
            entry.name() + " takes " + bytes + " bytes, and a Java buffer holds less than 2 GiB; use smaller batches");
      }
      position += bytes;
    }
    if (position != dataBytes) {
      throw new FeedlineException("the stream is damaged: a frame's length is not that of its tensors");
    }
    Map<String, Tensor> tensors = new HashMap<>();
    for (Entry entry : entries) {
      ByteBuffer data = readBuffer((int) (entry.stop() - entry.start()));
      tensors.put(entry.name(), new Tensor(entry.name(), entry.dtype(), entry.shape(), data, null));
    }
    return tensors;
  }

  private ByteBuffer readBuffer(int bytes) throws IOException {
    ByteBuffer buffer = allocator.apply(bytes).slice(0, bytes);
    while (buffer.hasRemaining()) {
      // A pipe gives little at a time, and the JDK allocates native memory for all that a read asks for.
      int count = Math.min(transfer.length, buffer.remaining());
      input.readFully(transfer, 0, count);
      buffer.put(transfer, 0, count);
    }
    return buffer.flip();
  }
}
