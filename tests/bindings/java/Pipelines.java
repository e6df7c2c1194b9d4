import feedline.*;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;

/** Runs real pipelines. What Python compares is left in files. */
public final class Pipelines {
  private static final String FOLDER = "the \"猫\\ folder";

  private static final Dataset TRAIN =
      Feedline.imageFolder(FOLDER)
          .shuffle(10)
          .map(
              Vision.decode(),
              Vision.randomResizedCrop(64, o -> o.scale(0.5, 1.0).interpolation(Vision.Inter.BICUBIC)),
              Vision.randomHorizontalFlip(),
              Vision.rescale(0.5, 1),
              Vision.normalize(List.of(123.675, 116.28, 103.53), new double[] {58.395, 57.12, 57.375}),
              Vision.hwc2chw())
          .batch(32);

  private static String record(int most, Consumer<LoaderOptions> options) throws Exception {
    List<String> lines = new ArrayList<>();
    try (Loader loader = TRAIN.loader(o -> options.accept(o.epochs(2)));
        FileChannel bytes = FileChannel.open(Path.of("bytes"), StandardOpenOption.CREATE, StandardOpenOption.APPEND)) {
      for (Batch batch : loader) {
        bytes.write(batch.tensor("image").buffer());
        bytes.write(batch.tensor("label").buffer());
        lines.add(batch.epoch() + " " + batch.tensor("image") + " " + loader.state());
        if (lines.size() == most) {
          break;
        }
      }
      Files.write(Path.of("lines"), lines, StandardOpenOption.CREATE, StandardOpenOption.APPEND);
      return loader.state();
    }
  }

  public static void resumes() throws Exception {
    String state = record(1, o -> o.seed(-1).workers(2));
    Check.equal(0L, ProcessHandle.current().descendants().count());
    record(-1, o -> o.state(state).workers(0));
  }

  public static void fails() {
    Dataset numbers = Feedline.numpySlices(Map.of("n", new int[] {0, 1, 2, 9}), o -> o.shuffle(false));
    try (Loader loader = numbers.map(Transforms.oneHot(4)).batch(2).loader()) {
      Iterator<Batch> batches = loader.iterator();
      Batch first = batches.next();
      Check.fails(FeedlineException.class, "DataError: OneHot failed on index 3", batches::hasNext);
      Check.equal(first.state(), loader.state());
    }
    try (Loader loader = numbers.batch(0).loader()) {
      Check.fails(FeedlineException.class, "step 1 (batch): batch_size", loader.iterator()::hasNext);
    }
    try (Loader loader = numbers.repeat().loader(o -> o.onError(LoaderOptions.OnError.SKIP))) {
      loader.iterator().next();
      ProcessHandle.current().children().forEach(ProcessHandle::destroyForcibly);
      Check.fails(FeedlineException.class, "exit code 137", () -> loader.forEach(batch -> {}));
    }
  }

  public static void builds() throws Exception {
    Dataset rows =
        Feedline.numpySlices(
            Map.of(
                "y", Values.array(new long[] {1, 2, 3, 4}),
                "x", Values.array(new float[] {1, 2, 3, 4, 5, 6, 7, 8}, 4, 2)),
            o -> o.sampler(Feedline.sequentialSampler(1).withChild(Feedline.subsetSampler(List.of(3, 2, 1, 0)))));
    Operator slice = Transforms.slice(List.of(Values.slice(1, null, null)));
    Operator pad = Transforms.padEnd(List.of(2), o -> o.padValue(Double.NEGATIVE_INFINITY));
    Dataset plan =
        rows.concat(rows.split(Values.tuple(1, 2), 1, o -> o.randomize(false)))
            .map(
                List.of(slice, pad, Transforms.typeCast(DType.FLOAT64)),
                o -> o.inputColumns("x"))
            .batch(2, o -> o.dropRemainder(true));
    Files.writeString(Path.of("plan.json"), plan.toJson());
    Check.equal(plan.toJson(), Dataset.fromJson(plan.toJson()).toJson());
    Check.equal(true, Audio.spectrogram(o -> o.power(null)).toString().contains("\"power\":null"));
    Check.fails(
        IllegalArgumentException.class, "size: a plan cannot hold a java.lang.Thread", () -> Vision.resize(new Thread()));
    Check.fails(IllegalArgumentException.class, "do not have the shape [3]", () -> Values.array(new int[2], 3));
    Check.fails(IllegalArgumentException.class, "not the text of a plan", () -> Dataset.fromJson("plan.json"));
    Check.equal(
        "{\"$object\":\"new.family.Wait\",\"args\":{\"class\":1,\"options\":\"a\","
            + "\"to_string\":{\"$enum\":\"new.family.Kind.int\"}}}",
        NewFamily.wait_(1, "a", o -> o.toString_(NewFamily.Kind.int_)).toString());
  }
}
