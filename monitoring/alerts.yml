# docs/operations.md says what each code means, and what to do.
groups:
  - name: leaf_id
    rules:
      - alert: LeafIdCritical
        expr: sql_leaf_check{level="critical"} > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.code }} in {{ $labels.database }} {{ $labels.biz_tag }}: run SELECT * FROM leaf_check()"

      - alert: LeafIdWarning
        expr: sql_leaf_check{level="warning"} > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.code }} in {{ $labels.database }} {{ $labels.biz_tag }}: run SELECT * FROM leaf_check()"

      # Stock falls all the time. It is only a worry while leases fail.
      - alert: LeafIdStockRunningOut
        expr: |
          predict_linear(sql_leaf_stock[30m], 6 * 3600) < 0
          and on (host, database, biz_tag) increase(sql_leaf_status{col="refill_failures"}[5m]) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.biz_tag }} cannot lease from {{ $labels.upstream }}, and has under six hours of stock"

      - alert: LeafIdNotWatched
        expr: absent(sql_leaf_check{level="none"})
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "leaf_check() is not being scraped"
