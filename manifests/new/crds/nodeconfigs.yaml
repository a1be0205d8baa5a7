apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodeconfigs.reference.example.com
spec:
  group: reference.example.com
  scope: Cluster
  names: {kind: NodeConfig, plural: nodeconfigs, singular: nodeconfig}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: Files for the nodes of the pools that select it. A pool's merged target is a NodeConfig too.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              properties:
                files:
                  description: Content by path. A node's agent fails on a path that is not absolute.
                  type: object
                  additionalProperties: {type: string}
                applySeconds:
                  description: How long a node stays Working on this config.
                  type: number
                  minimum: 0
