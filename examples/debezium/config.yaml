catalog:
  warehouse: ./warehouse

sources:
  - name: raw.orders
    type: files
    location: ./changes # or s3://bucket/topics/shop.public.orders/
    format: debezium
    key: [id]
    # These events carry no schema, so say what the encoded columns are.
    columns:
      id: bigint
      amount: decimal(10,2)
      placed_at: timestamp_us

tables:
  - name: clean.orders
    sql: select id, region, status, amount, placed_at from raw.orders

  - name: mart.revenue
    sql: |
      select region, count(*) as orders, sum(amount) as revenue
      from clean.orders
      where status = 'paid'
      group by region
