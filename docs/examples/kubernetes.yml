# Run this in a pod of the cluster, with the rights in docs/systems/kubernetes.md.
elections:
  # An operator or any other program that uses client-go's leader election.
  - name: billing-operator
    kind: kubernetes
    namespace: billing
    lease: billing-operator
    pods: { selector: app=billing-operator, port: metrics }

  # The scheduler wants TLS and a token for its metrics. Pods get a token only where it is named like this.
  - name: kube-scheduler
    kind: kubernetes
    namespace: kube-system
    lease: kube-scheduler
    pods: { selector: component=kube-scheduler, port: 10259, scheme: https }
    bearer_token_file: /var/run/secrets/kubernetes.io/serviceaccount/token
    tls: { ca_file: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt }
