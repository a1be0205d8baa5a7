apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: buckets.cloud.example.com
spec:
  group: cloud.example.com
  scope: Namespaced
  names: {kind: Bucket, plural: buckets}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [region]
              properties:
                region:
                  type: string
                  x-kubernetes-validations: [{rule: self == oldSelf, message: a bucket can't move}]
            status:
              type: object
              properties:
                id: {type: string}
