import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Queue;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.Repartitioned;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;

/** The Kafka workloads on Kafka Streams. */
public final class StreamsKafka {
    /** At 5 ms the p99 is higher and less steady. At 20 ms it is about the same, and the median twice as high. */
    static final long BEST_INTERVAL_MILLIS = 10;

    // A topology has no end, so a drain is over when each partition is read and no row is on its way.
    static final Map<Integer, Long> unread = new ConcurrentHashMap<>();
    static final AtomicLong inFlight = new AtomicLong();
    static final Queue<Sum> sums = new ConcurrentLinkedQueue<>();

    public static void main(String[] args) throws Exception {
        if (args[1].equals("kafka-latency")) copy();
        else Jobs.drain(args, StreamsKafka::drain);
    }

    static void drain() throws Exception {
        var bytes = new ByteArrayDeserializer();
        try (var consumer = new KafkaConsumer<>(Map.<String, Object>of("bootstrap.servers", Jobs.BROKERS), bytes, bytes)) {
            List<TopicPartition> partitions = consumer.partitionsFor(Jobs.INPUT).stream()
                    .map(partition -> new TopicPartition(Jobs.INPUT, partition.partition())).toList();
            consumer.endOffsets(partitions).forEach((partition, end) -> unread.put(partition.partition(), end));
        }
        var builder = new StreamsBuilder();
        builder.stream(Jobs.INPUT, Consumed.with(Serdes.ByteArray(), Serdes.ByteArray()))
                .process(Combine::new)
                .repartition(Repartitioned.with(Serdes.String(), Serdes.Long()))
                .process(Sum::new);
        var settings = settings();
        settings.put("buffered.records.per.partition", "20000");
        try (var streams = new KafkaStreams(builder.build(), settings)) {
            // No record is taken until both threads have their tasks.
            streams.pause();
            streams.start();
            while (streams.state() != KafkaStreams.State.RUNNING && !isAssigned(streams)) Thread.sleep(10);
            streams.resume();
            while (!unread.isEmpty() || inFlight.get() > 0) {
                if (streams.state() == KafkaStreams.State.ERROR) throw new IllegalStateException("the job failed");
                Thread.sleep(2);
            }
            for (Sum sum; (sum = sums.poll()) != null; ) sum.counts.fold();
        }
    }

    static boolean isAssigned(KafkaStreams streams) {
        var threads = streams.metadataForLocalThreads();
        return threads.stream().allMatch(thread -> thread.threadState().equals("PARTITIONS_ASSIGNED"));
    }

    /** Runs until it is killed. */
    static void copy() {
        var builder = new StreamsBuilder();
        builder.stream(Jobs.INPUT, Consumed.with(Serdes.ByteArray(), Serdes.ByteArray()))
                .to(Jobs.OUTPUT, Produced.with(Serdes.ByteArray(), Serdes.ByteArray()));
        long interval = Jobs.intervalMillis(BEST_INTERVAL_MILLIS);
        var settings = settings();
        settings.put("processing.guarantee", StreamsConfig.EXACTLY_ONCE_V2);
        settings.put("commit.interval.ms", interval);
        settings.put("poll.ms", interval);
        // The wait for a coordinator that is still ending the last transaction.
        settings.put(StreamsConfig.producerPrefix("retry.backoff.ms"), "2");
        new KafkaStreams(builder.build(), settings).start();
    }

    static Properties settings() {
        var settings = new Properties();
        settings.put("application.id", "streams-" + UUID.randomUUID());
        settings.put("bootstrap.servers", Jobs.BROKERS);
        settings.put("num.stream.threads", Jobs.WORKERS);
        settings.put("topology.optimization", StreamsConfig.OPTIMIZE);
        Jobs.CONSUMER.forEach((key, value) -> settings.put(StreamsConfig.consumerPrefix(key), value));
        settings.put(StreamsConfig.producerPrefix("batch.size"), "262144");
        settings.put(StreamsConfig.producerPrefix("linger.ms"), "5");
        return settings;
    }

    /** Counts before the repartition topic. The DSL's {@code groupBy} would send each word through the broker. */
    static final class Combine implements Processor<byte[], byte[], String, Long> {
        final Jobs.Counts counts = new Jobs.Counts();
        ProcessorContext<String, Long> context;
        long records, end;

        @Override public void init(ProcessorContext<String, Long> context) {
            this.context = context;
            end = unread.get(context.taskId().partition());
        }

        @Override public void process(Record<byte[], byte[]> message) {
            if (records++ == 0) Jobs.startClock();
            Jobs.keys(message.value(), key -> counts.add(key, 1));
            if (records == end) {
                inFlight.addAndGet(counts.byKey.size());
                counts.byKey.forEach((key, count) -> context.forward(new Record<>(key, count[0], message.timestamp())));
                Jobs.records.addAndGet(records);
                unread.remove(context.taskId().partition());
            }
        }
    }

    static final class Sum implements Processor<String, Long, Void, Void> {
        final Jobs.Counts counts = new Jobs.Counts();

        @Override public void init(ProcessorContext<Void, Void> context) {
            sums.add(this);
        }

        @Override public void process(Record<String, Long> row) {
            counts.add(row.key(), row.value());
            inFlight.decrementAndGet();
        }
    }
}
