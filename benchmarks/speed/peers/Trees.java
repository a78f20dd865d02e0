import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.StreamReadFeature;
import com.fasterxml.jackson.core.StreamWriteFeature;
import com.yahoo.labs.samoa.instances.Attribute;
import com.yahoo.labs.samoa.instances.DenseInstance;
import com.yahoo.labs.samoa.instances.Instance;
import com.yahoo.labs.samoa.instances.Instances;
import com.yahoo.labs.samoa.instances.InstancesHeader;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.stream.IntStream;
import moa.classifiers.trees.HoeffdingTree;
import moa.core.Utils;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.StoreBuilder;
import org.apache.kafka.streams.state.Stores;

/**
 * Kafka Streams with a MOA Hoeffding tree for each stream: one thread, exactly once.
 *
 * <p>Pending events are in a logged store, in memory because that is faster than RocksDB. Trees
 * are served from the heap; with "stored" they are also written to a logged store at each label,
 * so that a crash does not lose them.
 */
public class Trees {
  static final JsonFactory JSON =
      JsonFactory.builder()
          .enable(StreamReadFeature.USE_FAST_DOUBLE_PARSER)
          .enable(StreamWriteFeature.USE_FAST_DOUBLE_WRITER)
          .build();

  public static void main(String[] args) {
    String brokers = args[0], group = args[1];
    String features = args[2], labels = args[3], predictions = args[4], commitMs = args[5];
    boolean stored = args[6].equals("stored");
    String folder = args[7];
    InstancesHeader header = header(Integer.parseInt(args[8]), Integer.parseInt(args[9]));

    Topology topology =
        new Topology()
            .addSource("features", features)
            .addSource("labels", labels)
            .addProcessor("classify", () -> new Classify(header, stored), "features", "labels")
            .addStateStore(store("pending"), "classify")
            .addSink("predictions", predictions, "classify");
    if (stored) {
      topology.addStateStore(store("trees"), "classify");
    }

    Properties config = new Properties();
    config.put(StreamsConfig.BOOTSTRAP_SERVERS_CONFIG, brokers);
    config.put(StreamsConfig.APPLICATION_ID_CONFIG, group);
    config.put(StreamsConfig.STATE_DIR_CONFIG, folder);
    config.put(StreamsConfig.PROCESSING_GUARANTEE_CONFIG, StreamsConfig.EXACTLY_ONCE_V2);
    config.put(StreamsConfig.COMMIT_INTERVAL_MS_CONFIG, commitMs);
    config.put(StreamsConfig.DEFAULT_KEY_SERDE_CLASS_CONFIG, Serdes.StringSerde.class);
    config.put(StreamsConfig.DEFAULT_VALUE_SERDE_CLASS_CONFIG, Serdes.ByteArraySerde.class);
    config.put(StreamsConfig.producerPrefix("batch.size"), 256 * 1024);
    config.put(StreamsConfig.producerPrefix("retry.backoff.ms"), 10);
    config.put(StreamsConfig.consumerPrefix("max.poll.records"), 2000);
    config.put(StreamsConfig.consumerPrefix("fetch.max.wait.ms"), 10);
    new KafkaStreams(topology, config).start();
  }

  static StoreBuilder<KeyValueStore<String, byte[]>> store(String name) {
    return Stores.keyValueStoreBuilder(
        Stores.inMemoryKeyValueStore(name), Serdes.String(), Serdes.ByteArray());
  }

  static InstancesHeader header(int width, int classes) {
    List<Attribute> columns = new ArrayList<>();
    IntStream.range(0, width).forEach(i -> columns.add(new Attribute("x" + i)));
    columns.add(new Attribute("class", IntStream.range(0, classes).mapToObj(i -> "c" + i).toList()));
    Instances instances = new Instances("events", columns, 0);
    instances.setClassIndex(width);
    return new InstancesHeader(instances);
  }

  /** A feature event has values, with a last place for the class. A label has a label. */
  record Event(String id, double[] values, String label) {
    static Event parse(byte[] json, int columns) throws IOException {
      String id = null, label = null;
      double[] values = null;
      try (JsonParser parser = JSON.createParser(json)) {
        parser.nextToken();
        for (String field; (field = parser.nextFieldName()) != null; ) {
          parser.nextToken();
          switch (field) {
            case "event_id" -> id = parser.getText();
            case "label" -> label = parser.getText();
            case "features" -> {
              values = new double[columns];
              for (int i = 0; parser.nextToken() != JsonToken.END_ARRAY; i++) {
                values[i] = parser.getDoubleValue();
              }
            }
            default -> parser.skipChildren();
          }
        }
      }
      return new Event(id, values, label);
    }
  }

  static class Classify extends ContextualProcessor<String, byte[], String, byte[]> {
    final InstancesHeader header;
    final boolean stored;
    final Map<String, HoeffdingTree> trees = new HashMap<>();
    final ByteArrayOutputStream buffer = new ByteArrayOutputStream();
    KeyValueStore<String, byte[]> pending, savedTrees;

    Classify(InstancesHeader header, boolean stored) {
      this.header = header;
      this.stored = stored;
    }

    @Override
    public void init(ProcessorContext<String, byte[]> context) {
      super.init(context);
      pending = context.getStateStore("pending");
      savedTrees = stored ? context.getStateStore("trees") : null;
    }

    @Override
    public void process(Record<String, byte[]> record) {
      try {
        Event event = Event.parse(record.value(), header.numAttributes());
        if (event.values() != null) {
          context().forward(record.withValue(predict(record.key(), event)));
        } else {
          learn(record.key(), event);
        }
      } catch (IOException | ClassNotFoundException error) {
        throw new IllegalStateException(error);
      }
    }

    byte[] predict(String stream, Event event) throws IOException, ClassNotFoundException {
      ByteBuffer packed = ByteBuffer.allocate(Float.BYTES * event.values().length);
      for (double value : event.values()) {
        packed.putFloat((float) value);
      }
      pending.put(stream + "/" + event.id(), packed.array());

      double[] votes = treeOf(stream).getVotesForInstance(instance(event.values()));
      double total = Utils.sum(votes);
      buffer.reset();
      try (JsonGenerator out = JSON.createGenerator(buffer)) {
        out.writeStartObject();
        out.writeStringField("stream_id", stream);
        out.writeStringField("event_id", event.id());
        if (votes.length == 0) {
          out.writeNullField("label");
        } else {
          int best = Utils.maxIndex(votes);
          out.writeStringField("label", header.classAttribute().value(best));
          out.writeNumberField("confidence", total > 0 ? (float) (votes[best] / total) : 0);
        }
        out.writeStringField("model", "trees");
        out.writeEndObject();
      }
      return buffer.toByteArray();
    }

    void learn(String stream, Event event) throws IOException, ClassNotFoundException {
      byte[] packed = pending.delete(stream + "/" + event.id());
      if (packed == null) {
        return;
      }
      ByteBuffer floats = ByteBuffer.wrap(packed);
      double[] values = new double[header.numAttributes()];
      for (int i = 0; i < values.length; i++) {
        values[i] = floats.getFloat();
      }
      values[header.classIndex()] = header.classAttribute().indexOfValue(event.label());

      HoeffdingTree tree = treeOf(stream);
      tree.trainOnInstance(instance(values));
      if (stored) {
        buffer.reset();
        try (ObjectOutputStream out = new ObjectOutputStream(buffer)) {
          out.writeObject(tree);
        }
        savedTrees.put(stream, buffer.toByteArray());
      }
    }

    HoeffdingTree treeOf(String stream) throws IOException, ClassNotFoundException {
      HoeffdingTree tree = trees.get(stream);
      if (tree == null) {
        byte[] saved = stored ? savedTrees.get(stream) : null;
        if (saved == null) {
          // Without a model context, so that a stored tree does not carry a copy of the header.
          tree = new HoeffdingTree();
          tree.prepareForUse();
        } else {
          tree = (HoeffdingTree) new ObjectInputStream(new ByteArrayInputStream(saved)).readObject();
        }
        trees.put(stream, tree);
      }
      return tree;
    }

    Instance instance(double[] values) {
      Instance instance = new DenseInstance(1, values);
      instance.setDataset(header);
      return instance;
    }
  }
}
