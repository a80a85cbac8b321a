experiments:
  buy-button:
    description: Which button sells the most mugs? The visitors are simulated.
    window: 5s
    arms: &buttons
      - {name: control, label: Buy now, payload: {text: Buy now, colour: "#334155"}}
      - {name: orange, label: Orange button, payload: {text: Buy now, colour: "#c2610c"}}
      - name: free-shipping
        label: Mentions free shipping
        payload: {text: Buy with free shipping, colour: "#334155"}
    metrics:
      - purchase
      - {name: revenue, kind: sum, max: 500}
    segments: [mobile]
    tags: {team: checkout}

  headline:
    description: Two headlines that hardly differ.
    window: 5s
    arms: &headlines
      - {name: plain, payload: Stoneware mug}
      - {name: bold, payload: The last mug that you will ever need}
    metrics: [click]
    segments: [mobile]
    tags: {team: content}

  # The shop page has experiments of its own, since a person takes longer than 5 s to buy.
  shop-button:
    description: The shop page's button. Its only visitor is you.
    window: 1d
    arms: *buttons
    metrics: [purchase]
    tags: {team: checkout}

  shop-headline:
    description: The shop page's headline. Its only visitor is you.
    window: 1d
    arms: *headlines
    metrics: [click]
    tags: {team: content}
