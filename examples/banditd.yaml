# `make run` serves this file. docs/config.md explains every key.
experiments:
  checkout-button:
    arms: [control, green]
    window: 1d

  product-page:
    description: New gallery layouts
    window: 3d
    arms:
      - {name: control, share: 0.1}
      - {name: grid, label: Grid view, payload: {columns: 3}}
      - {name: carousel, label: Carousel, payload: {slides: 5}}
    metrics:
      - {name: add-to-cart}
      - {name: revenue, kind: sum, max: 5000}
    segments: [new-visitor]

  search-ranking:
    unit: request
    window: 15m
    arms: [relevance, popularity]
    policy: {name: epsilon_greedy, epsilon: 0.2}
    metrics: [click]
