# Run this in a pod of the cluster, with the rights in docs/systems/kubernetes.md.
elections:
  # An operator, or any other program that uses client-go's leader election. One observer watches all its pods.
  - name: billing-operator
    kind: kubernetes
    namespace: billing
    lease: billing-operator
    pods: { selector: app=billing-operator, port: metrics }

  # kubeadm's scheduler serves on its node's loopback only, so an agent on each control-plane node watches its own.
  - name: kube-scheduler
    kind: kubernetes
    namespace: kube-system
    lease: kube-scheduler
    pods: { selector: component=kube-scheduler, port: 10259, scheme: https, this_node: true, loopback: true }
    # It wants a token, and signs its own certificate. Pods get a token only where one is named like this.
    bearer_token_file: /var/run/secrets/kubernetes.io/serviceaccount/token
    tls: { insecure_skip_verify: true }
