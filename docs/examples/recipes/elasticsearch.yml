elections:
  - name: search-master
    kind: http
    match: { field: master_node, equals: "{member}", term_field: metadata.cluster_coordination.term }
    absent: follower # the field is left out while no master is known
    fenced: true
    resigns_within: 1m
    interval: 1s
    expected_members: 3
    members: # each holder is that node's id, from GET /_cat/nodes?full_id&h=name,id
      - name: es-1
        holder: Lgs-n5G_SRyseuKrhpna-g
        url: "http://es-1:9200/_cluster/state/master_node,metadata/none*?local=true&filter_path=master_node,metadata.cluster_coordination.term"
      - name: es-2
        holder: ua63HStaT9SExwqK85M3Cw
        url: "http://es-2:9200/_cluster/state/master_node,metadata/none*?local=true&filter_path=master_node,metadata.cluster_coordination.term"
      - name: es-3
        holder: ZoNxtGXfRTe9JhahQmEYDw
        url: "http://es-3:9200/_cluster/state/master_node,metadata/none*?local=true&filter_path=master_node,metadata.cluster_coordination.term"
