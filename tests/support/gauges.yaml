apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gauges.test.example}
spec:
  group: test.example
  scope: Namespaced
  names: {kind: Gauge, plural: gauges}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [unit]
              properties:
                unit: {type: string, pattern: "^[a-z]+$", minLength: 2, maxLength: 8}
                mode: {type: string, enum: [Fast, Slow], default: Slow}
                level: {type: integer, minimum: 1, maximum: 10, exclusiveMaximum: true}
                even: {type: integer, multipleOf: 2}
                port: {x-kubernetes-int-or-string: true}
                memory:
                  x-kubernetes-int-or-string: true
                  pattern: '^[0-9.]+([KMGTPE]i|[numkMGTPE])?$'
                since: {type: string, format: date-time}
                address: {type: string, format: ipv4}
                interval: {type: string}
                letters: {type: string, pattern: '^\p{L}+$'}
                pruned: {type: object}
                options:
                  type: object
                  properties:
                    colour: {type: string, default: red}
                tags: {type: array, maxItems: 2, x-kubernetes-list-type: set, items: {type: string}}
                free: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
