elections:
  - name: search-master
    kind: http
    match: { field: [0, node], equals: "{member}" } # each member's name is its node.name
    interval: 1s
    expected_members: 3
    members:
      - { name: es-1, url: "http://es-1:9200/_cat/master?local=true&format=json" }
      - { name: es-2, url: "http://es-2:9200/_cat/master?local=true&format=json" }
      - { name: es-3, url: "http://es-3:9200/_cat/master?local=true&format=json" }
