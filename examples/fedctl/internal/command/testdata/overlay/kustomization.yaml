resources: [../lists.yaml]
