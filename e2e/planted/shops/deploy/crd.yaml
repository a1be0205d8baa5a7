apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: shops.test.example
spec:
  group: test.example
  scope: Namespaced
  names: {kind: Shop, plural: shops}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [image]
              properties:
                image: {type: string, minLength: 1}
                replicas: {type: integer, minimum: 0, maximum: 3, default: 1}
                currency: {type: string, enum: [EUR, USD], default: EUR}
                prices: {type: object, additionalProperties: {type: string}}
                motto: {type: string}
                region:
                  type: string
                  default: north
                  x-kubernetes-validations: [{rule: self == oldSelf, message: a shop cannot move}]
                cache:
                  type: object
                  properties:
                    size: {type: string}
                extras: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
