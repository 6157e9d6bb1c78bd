elections:
  - name: namenode
    kind: http
    match: { field: [beans, 0, State], equals: active }
    interval: 1s
    members:
      - { name: nn-1, url: "http://nn-1:9870/jmx?qry=Hadoop:service=NameNode,name=NameNodeStatus" }
      - { name: nn-2, url: "http://nn-2:9870/jmx?qry=Hadoop:service=NameNode,name=NameNodeStatus" }
