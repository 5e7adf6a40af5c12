-- For each day, its rows and the sum of their hashes, whatever the files and the order.
SELECT day::VARCHAR AS day, count(*) AS rows, sum(hash(epoch_ms(ts), $columns))::VARCHAR AS hashes
FROM read_parquet($files, hive_partitioning = true)
GROUP BY ALL;
