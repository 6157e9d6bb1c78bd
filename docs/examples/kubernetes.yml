# Run this in a pod of the cluster, with the rights in docs/systems/kubernetes.md.
elections:
  # Every Lease in the cluster that no entry below names, as the election k8s/<namespace>/<lease>.
  - { name: k8s, kind: kubernetes, leases: all }

  # A stock kubebuilder operator. Its pods are sent the service account's token.
  - name: memcached-operator
    kind: kubernetes
    namespace: memcached
    lease: 86f835c3.example.com
    pods: { preset: kubebuilder }

  # Any program that uses client-go's leader election, with its pods picked by label.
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
