apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodepools.reference.example.com
spec:
  group: reference.example.com
  scope: Cluster
  names: {kind: NodePool, plural: nodepools, singular: nodepool}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Target, type: string, jsonPath: .status.target}
        - {name: Nodes, type: integer, jsonPath: .status.nodes}
        - {name: Updated, type: integer, jsonPath: .status.updated}
        - {name: Degraded, type: integer, jsonPath: .status.degraded}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: Nodes that share their configs, and take a change a few at a time.
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                # Children carry the name in a label.
                name: {type: string, maxLength: 63}
            spec:
              type: object
              required: [nodeSelector, configSelector]
              properties:
                nodeSelector: {type: object, minProperties: 1, additionalProperties: {type: string}}
                configSelector: {type: object, minProperties: 1, additionalProperties: {type: string}}
                maxUnavailable:
                  description: A count, or a percentage that is rounded down. Zero is taken as one.
                  x-kubernetes-int-or-string: true
                  pattern: "^[0-9]{1,3}%$"
                  minimum: 0
                  default: 1
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
                target: {type: string, description: The merged NodeConfig that the nodes are moving to.}
                configs: {type: array, items: {type: string}, description: What the target was merged from.}
                nodes: {type: integer}
                updated: {type: integer}
                unavailable: {type: integer}
                degraded: {type: integer}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
