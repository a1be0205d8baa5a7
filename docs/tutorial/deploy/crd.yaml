apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: databases.tutorial.example.com
spec:
  group: tutorial.example.com
  scope: Namespaced
  names: {kind: Database, plural: databases}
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
              required: [user]
              properties:
                user:
                  type: string
                  x-kubernetes-validations: [{rule: self == oldSelf, message: the user can't be changed}]
            status:
              type: object
              properties:
                secretName: {type: string}
