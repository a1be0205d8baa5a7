# The ten tests for Chainsaw.
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: replicas-default-to-two}
spec:
  steps:
  - try:
    - apply: {file: website.yaml}
    - assert:
        resource:
          apiVersion: web.example.com/v1
          kind: Website
          metadata: {name: shop}
          spec: {replicas: 2}
---
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: unpinned-create-is-refused}
spec:
  steps:
  - try:
    - apply:
        resource:
          apiVersion: web.example.com/v1
          kind: Website
          metadata: {name: shop}
          spec: {image: "shop:latest"}
        expect:
        - check:
            (contains($error, 'must be pinned')): true
---
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: unpinned-update-is-refused}
spec:
  steps:
  - try:
    - apply: {file: website.yaml}
    # Chainsaw's own `patch` sends a resourceVersion, and doesn't retry a conflict where an error is expected.
    - command:
        entrypoint: kubectl
        args: [patch, website, shop, --namespace=$NAMESPACE, --type=merge, '--patch={"spec": {"image": "shop:latest"}}']
        check:
          (contains($stderr, 'must be pinned')): true
---
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: old-version-is-converted}
spec:
  steps:
  - try:
    - apply:
        resource:
          apiVersion: web.example.com/v1alpha1
          kind: Website
          metadata: {name: shop}
          spec: {image: "shop:1", size: 3}
    - assert:
        resource:
          apiVersion: web.example.com/v1
          kind: Website
          metadata: {name: shop}
          spec: {replicas: 3}
---
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: deployment-is-owned}
spec:
  steps:
  - try:
    - apply: {file: website.yaml}
    - assert:
        resource:
          apiVersion: apps/v1
          kind: Deployment
          metadata:
            name: shop
            ownerReferences: [{kind: Website, name: shop, controller: true}]
          spec: {replicas: 2}
---
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: ingress-class-is-made}
spec:
  steps:
  - try:
    - apply: {file: website.yaml}
    - assert: {file: ingress-class.yaml}
---
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: resize-reaches-the-deployment}
spec:
  steps:
  - try:
    - apply: {file: website.yaml}
    - assert: {file: servers.yaml}
    - patch:
        resource:
          apiVersion: web.example.com/v1
          kind: Website
          metadata: {name: shop}
          spec: {replicas: 3}
    - assert:
        resource:
          apiVersion: apps/v1
          kind: Deployment
          metadata: {name: shop}
          spec: {replicas: 3}
---
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: deleted-deployment-comes-back}
spec:
  steps:
  - try:
    - apply: {file: website.yaml}
    - assert: {file: servers.yaml}
    # The operation `delete` would wait for the name to be free, which it may never see.
    - command:
        entrypoint: kubectl
        args: [delete, deployment/shop, --wait=false, --namespace=$NAMESPACE]
    - assert: {file: servers.yaml}
---
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: ready-servers-are-counted}
spec:
  steps:
  - try:
    - apply: {file: website.yaml}
    - assert:
        resource:
          apiVersion: web.example.com/v1
          kind: Website
          metadata: {name: shop}
          status: {readyReplicas: 2}
---
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: deletion-removes-the-ingress-class}
spec:
  steps:
  - try:
    - apply: {file: website.yaml}
    - assert: {file: ingress-class.yaml}
    - delete:
        ref: {apiVersion: web.example.com/v1, kind: Website, name: shop}
    - error: {file: ingress-class.yaml}
