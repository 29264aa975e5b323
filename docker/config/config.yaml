# The configuration of compose.yaml. Edit it while it runs.
catalog:
  warehouse: s3://lake/warehouse
  properties: {s3.endpoint: "${S3_ENDPOINT}"}

schedule: "* * * * *"

# The bucket starts empty, so these tables are made from the clock. Write Iceberg
# tables to the warehouse, or add sources, and query those instead.
tables:
  - name: demo.minutes
    sql: select unnest(generate_series(current_date::timestamptz, now(), interval 1 minute)) as minute
    target_lag: downstream

  - name: demo.hours
    sql: select date_trunc('hour', minute) as hour, count(*) as minutes from demo.minutes group by all
    target_lag: 3m
