name: small_bed
size_m: [0.7, 0.5]
days: 6
objective: mme
plants:
  - {species: green_lettuce, x_m: 0.15, y_m: 0.14, transplant_radius_m: 0.07}
  - {species: red_lettuce, x_m: 0.17, y_m: 0.37, transplant_radius_m: 0.05}
  - {species: invasive, x_m: 0.46, y_m: 0.26, transplant_radius_m: 0.2}
