# Run with: promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - { series: 'sql_leaf_check{level="none"}', values: "0x10" }
      - { series: 'sql_leaf_check{level="critical", code="near_end", database="shop", biz_tag="order"}', values: "1x10" }
      - { series: 'sql_leaf_check{level="warning", code="stalls", database="shop", biz_tag="order"}', values: "1x10" }
    alert_rule_test:
      - { eval_time: 3m, alertname: LeafIdWarning, exp_alerts: [] }
      - { eval_time: 10m, alertname: LeafIdNotWatched, exp_alerts: [] }
      - eval_time: 3m
        alertname: LeafIdCritical
        exp_alerts:
          - exp_labels: { severity: critical, level: critical, code: near_end, database: shop, biz_tag: order }
            exp_annotations: { summary: "near_end in shop order: run SELECT * FROM leaf_check()" }
      - eval_time: 6m
        alertname: LeafIdWarning
        exp_alerts:
          - exp_labels: { severity: warning, level: warning, code: stalls, database: shop, biz_tag: order }
            exp_annotations: { summary: "stalls in shop order: run SELECT * FROM leaf_check()" }
      - eval_time: 30m
        alertname: LeafIdNotWatched
        exp_alerts:
          - exp_labels: { severity: warning, level: none }
            exp_annotations: { summary: "leaf_check() is not being scraped" }

  - interval: 1m
    input_series:
      - { series: 'sql_leaf_stock{biz_tag="cut_off", upstream="ids"}', values: "100000-1000x20" }
      - { series: 'sql_leaf_status{biz_tag="cut_off", col="refill_failures"}', values: "0+10x20" }
      - { series: 'sql_leaf_stock{biz_tag="healthy", upstream="ids"}', values: "100000-1000x20" }
      - { series: 'sql_leaf_status{biz_tag="healthy", col="refill_failures"}', values: "3x20" }
    alert_rule_test:
      - eval_time: 15m
        alertname: LeafIdStockRunningOut
        exp_alerts:
          - exp_labels: { severity: critical, biz_tag: cut_off, upstream: ids }
            exp_annotations: { summary: "cut_off cannot lease from ids, and has under six hours of stock" }
