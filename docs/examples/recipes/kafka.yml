elections:
  - name: kafka-controller
    kind: metric
    metric: kafka_controller_kafkacontroller_activecontrollercount
    term_metric: kafka_server_raftmetrics_current_epoch
    fenced: true
    resigns_within: 1m
    interval: 5s # the JMX exporter reads every bean for each request
    timeout: 5s
    expected_members: 3
    members:
      - { name: controller-1, url: "http://controller-1:9404/metrics" }
      - { name: controller-2, url: "http://controller-2:9404/metrics" }
      - { name: controller-3, url: "http://controller-3:9404/metrics" }
