elections:
  - name: edge-vip
    kind: metric
    metric: 'keepalived_vrrp_state{iname="VI_1"} == 2' # 0 init, 1 backup, 2 master, 3 fault
    members:
      - { name: lb-1, host: lb-1, url: "http://lb-1:9165/metrics" }
      - { name: lb-2, host: lb-2, url: "http://lb-2:9165/metrics" }
