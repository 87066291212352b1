namespace: shop
resources: [../base]
images:
  - { name: storefront, newTag: 1.5.0 }
generatorOptions: { disableNameSuffixHash: true }
secretGenerator:
  - { name: database, literals: [password=second-example-password] }
