import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.from_json;
import static org.apache.spark.sql.functions.timestamp_millis;
import static org.apache.spark.sql.functions.to_date;

import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.streaming.Trigger;
import org.apache.spark.sql.types.DataType;

/**
 * Lands a topic of JSON in Parquet by day, with Structured Streaming.
 *
 * <p>Arguments: BROKERS TOPIC SCHEMA_FILE OUTPUT CHECKPOINTS CORES
 */
public final class SparkToParquet {
    public static void main(String[] args) throws Exception {
        SparkSession spark = SparkSession.builder()
            .master("local[" + args[5] + "]")
            .config("spark.ui.enabled", "false")
            .config("spark.sql.session.timeZone", "UTC")
            .config("spark.sql.parquet.outputTimestampType", "TIMESTAMP_MICROS")
            // A writer for each day spares the sort by day.
            .config("spark.sql.maxConcurrentOutputFileWriters", "16")
            .getOrCreate();
        DataType schema = DataType.fromDDL(Files.readString(Path.of(args[2])));
        spark.readStream()
            .format("kafka")
            .option("kafka.bootstrap.servers", args[0])
            .option("kafka.max.poll.records", "10000")
            .option("subscribe", args[1])
            .option("startingOffsets", "earliest")
            .load()
            .select(from_json(col("value").cast("string"), schema).as("record"))
            .select("record.*")
            .withColumn("ts", timestamp_millis(col("ts")))
            .withColumn("day", to_date(col("ts")))
            .writeStream()
            .format("parquet")
            .option("compression", "snappy")
            .option("checkpointLocation", args[4])
            .partitionBy("day")
            .trigger(Trigger.AvailableNow())
            .start(args[3])
            .awaitTermination();
        spark.stop();
    }
}
