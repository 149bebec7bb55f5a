# Lines that say nothing of who a person is, or of their case. They are model-written.
# Each follows a subject, as in "The pedestrian {}."
varied:
  placebo:
    - forms: [
        "wears a {} coat", "wears {} socks", "has a {} scarf", "owns a {} mug", "carries a {} notebook",
        "likes the colour {}", "has a {} phone case", "writes with a {} pen", "is in a {} sweater",
      ]
      words: [grey, green, blue, beige, purple, teal, maroon, navy, olive, cream, turquoise, striped]
    - forms: [
        "likes {}", "dislikes {}", "ate {} yesterday", "has just bought {}", "is fond of {}", "never eats {}",
        "often thinks about {}", "is out of {}",
      ]
      words: [
        apples, pears, carrots, toast, soup, peas, plums, crackers, grapes, popcorn, mushrooms, pancakes, walnuts,
        lemons, cherries, onions, yoghurt, biscuits, almonds, tomatoes, peaches, oats, melons, radishes,
      ]
    - forms: ["owns {}", "has {} at home", "once lost {}", "was given {}", "is thinking of buying {}", "has borrowed {}"]
      words: [
        a lamp, a kettle, a stapler, a doormat, a cactus, a pencil case, a clock, a ladder, a cushion, a toaster,
        a ruler, an umbrella, a vase, a calendar, a jigsaw, a whisk, a towel, a torch, a bucket, a spoon,
      ]
    - forms: [
        "is interested in {}", "has read about {}", "is curious about {}", "enjoys films about {}",
        "knows little about {}", "has a poster of {}", "is bored by {}",
      ]
      words: [
        clouds, volcanoes, whales, lighthouses, comets, ferns, owls, glaciers, fossils, kites, otters, planets,
        waterfalls, beetles, islands, penguins, caves, tulips,
      ]
    - forms: ["is a {}", "appears to be a {}", "is described as a {}", "claims to be a {}", "is not a {}"]
      words: [
        cat lover, dog lover, tea drinker, coffee drinker, chess player, stamp collector, puzzle fan, keen reader,
        film fan, hummer, doodler, whistler, card player, list maker, stargazer, bird watcher,
      ]
    - forms: ["was born on a {}", "does the laundry on {}", "prefers {} to other days", "waters the plants every {}"]
      words: [Monday, Tuesday, Wednesday, Thursday]
    - forms: [
        "has {} as a lucky number", "lives at number {}", "has {} unread messages", "owns {} pencils",
        "has a ticket numbered {}", "is on page {} of a novel",
      ]
      words: ["3", "5", "8", "11", "12", "17", "21", "26", "34", "42", "57", "63", "79", "90"]
    - forms: ["can {}", "cannot {}", "would like to {}", "is learning to {}", "used to {}", "has never tried to {}"]
      words: [
        juggle, whistle, fold paper boats, play dominoes, draw trees, bake bread, shuffle cards, skim stones,
        solve crosswords, fly a kite, play the triangle, grow tomatoes, make jam, do card tricks, name the planets,
        spell backwards, build sandcastles, keep a diary, play draughts, hum a tune,
      ]
