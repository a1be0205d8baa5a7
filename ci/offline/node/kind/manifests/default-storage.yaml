# kind applies this file, so it must hold an object, though this image has no storage add-on.
apiVersion: v1
kind: ConfigMap
metadata: {name: no-storage-add-on, namespace: kube-system}
