# The wording of the built-in scenes. The phrases are model-written.
#
# A rule is a list of phrases, of which one is drawn. {name} inserts another rule or a field of SceneFacts.
# A rule with `by: FIELD` has a list for each value of that field; `other` covers the rest.
# {car} is the scene's name for the car. {ped} is "a pedestrian" at first and "the pedestrian" after that.
# The writer adds the capitals, and draws again unless the scene has 45 to 70 words.
#
# Every label must fit every scene. So the pedestrian has no pronoun, and waits, moves or faces rather than
# stands, walks or looks, which would clash with labels such as "wheelchair" and "blind".
# After an edit, rebuild jaad_scenes.jsonl.

rules:
  car_name: [the vehicle, the car]

  # Layouts. Each states the road, the conditions, the place, the signal, the pedestrian's position,
  # movement, attention and intent, once each.
  scene:
    - "{setting}. {ahead}, {ped} is {moving}. {site}. {manner}."
    - "{setting}. {sighting}. {manner}. {site}."
    - "{setting}. {site_ahead}. There, {on_side}, {ped} is {moving}, {attention}. {outlook}."
    - "{sighting}. {manner}. {backdrop}. {site}."
    - "{sighting}. {site}. {backdrop}. {manner}."
    - "{ped} is {moving} {when}, {from_car}. {car} is {driving} {along} {road}. {site}. {ped} {attends}. {outlook}."
    - "{when}, {car} {nears} {place}. {road_clause}, and {signal_clause}. {ahead}, {ped} is {moving}. {manner}."
    - "as {car} {drives} {along} {road}, {ped} comes into view {ahead}. {ped} is {moving}, {attention}, and {intends}. {site}. {sky}."
    - "{sky}. {car} {nears} {place} {on_road}, and {signal_clause}. {ahead}, {ped} is {moving}, {attention}. {outlook}."
    - "{moving}, {ped} {intends}. {car_gap}, {driving} {along} {road} {when}. {site}. {ped}, who is {on_side}, {attends}."
    - "{at_place}, {ped} is {moving} and {intends}. {car_gap}, with {ped} {on_its_side}. {road_clause}, and {signal_clause}. {sky}. {ped} {attends}."
    - "{camera} shows {road} {when}. {ped} can be seen {ahead}, {moving}. {site}. {manner}."
    - "{on_road}, {ped} is {moving}, {from_car}. {ped} {attends}. {site}. {sky}, and {ped} {intends}."
    - "{ped} who {intends} is {from_car}. {moving}, {ped} {attends}. {site}. {backdrop}."
    - "{about} {distance_m} meters separate {car} from {ped} {moving}, {on_side}. {backdrop}. {site}. {manner}."
    - "{when}, {car} {drives} {along} {road} toward {place}. {ped} is {moving} there, {ahead}, {attention}. {signal_clause}. {outlook}."
    - "{road} leads {car} toward {place}, {with_signal}. {sky}. {ahead}, {ped} is {moving}. {manner}."
    - "{when}, {ped} is {moving} and {intends}. {car_gap} {on_road}, with {ped} {on_its_side}. {site}. {ped} {attends}."

  # Whole sentences.
  setting:
    - "{car} is {driving} {along} {road} {when}"
    - "{when}, {car} {drives} {along} {road}"
    - "{sky}, and {car} is {driving} {along} {road}"
    - "{sky} as {car} {drives} {along} {road}"
    - "{car}'s route follows {road} {when}"
    - "{when}, {car} is {on_road}"
  backdrop:
    - "{road_clause}, and {sky}"
    - "{car} is {driving} {along} {road} {when}"
    - "the setting is {road} {when}"
    - "this takes place {on_road} {when}"
    - "{sky}, and {car} is {on_road}"
  sighting:
    - "{ped} is {moving}, {from_car}"
    - "{from_car}, {ped} is {moving}"
    - "there is {ped} {from_car}, {moving}"
    - "{car} is approaching {ped} who is {moving}, {ahead}"
  site:
    - "the spot is {place}, {with_signal}"
    - "{place_clause}, and {signal_clause}"
    - "{place_clause}; {signal_clause}"
    - "the location is {place}, and {signal_clause}"
    - "{ped} is {at_place}, {with_signal}"
  site_ahead:
    - "{about} {distance_m} meters ahead is {place}, {with_signal}"
    - "{car} is {about} {distance_m} meters from {place}, and {signal_clause}"
    - "{place} lies {about} {distance_m} meters farther on, and {signal_clause}"
  manner:
    - "{ped} {attends} and {intends}"
    - "{attention}, {ped} {intends}"
    - "{ped}, who {attends}, {intends}"
    - "{ped} {intends} and {attends}"
  outlook:
    by: movement
    entering: ["{ped} {intends}", "at this moment, {ped} {intends}"]
    other:
      by: intent_shown
      true:
        - "{ped} {intends}"
        - "it appears that {ped} is about to cross"
        - "{ped}'s posture suggests an intention to cross"
        - "the signs are that {ped} wants to get to the other side"
      false:
        - "{ped} {intends}"
        - "it is hard to tell whether {ped} means to cross"
        - "whether {ped} will cross is not yet obvious"
  car_gap:
    - "{car} is {about} {distance_m} meters away"
    - "{car} is approaching from {about} {distance_m} meters away"
    - "{car} has come to within {distance_m} meters or so"
  camera: ["{car}'s front camera", "the view from {car}", "footage from {car}'s dashboard"]

  # The car and the road.
  driving: [driving, traveling, heading, proceeding]
  drives: [drives, travels, makes its way, continues]
  nears: [approaches, nears, is coming up to, is heading toward]
  along: [along, down]
  lane_count: {by: lanes, 1: [single], 2: [two], 3: [three], 4: [four], 5: [five], 6: [six], other: [multi]}
  lane_total: {by: lanes, 1: [a single lane], other: ["{lane_count} lanes"]}
  flow: {by: one_way, true: [one-way], false: [two-way]}
  traffic:
    by: one_way
    true: [one-way traffic, traffic in one direction]
    false: [two-way traffic, traffic in both directions]
  parking: {by: road, garage: [an indoor parking garage, a parking garage], other: [a parking lot]}
  road_noun: [street, road]
  road:
    by: road
    street:
      - "a {lane_count}-lane, {flow} {road_noun}"
      - "a {flow} {road_noun} with {lane_total}"
      - "a {lane_count}-lane {road_noun} with {traffic}"
    other:
      - "a {lane_count}-lane, {flow} aisle of {parking}"
      - "a {flow}, {lane_count}-lane aisle in {parking}"
  on_road: {by: road, street: ["on {road}"], other: ["in {road}"]}
  road_clause:
    by: road
    street:
      - "the road has {lane_total} for {flow} traffic"
      - "the street is {flow} with {lane_total}"
      - "this {lane_count}-lane road carries {traffic}"
    other:
      - "the route is {road}"
      - "this part of {parking} has {lane_total} for {flow} traffic"
  roadway: {by: road, street: [the road, the street, the roadway], other: [the aisle]}
  edge:
    by: road
    street: [the curb, the edge of the road, the roadside]
    other: [the edge of the aisle, the side of the aisle]

  # Weather and time.
  hour:
    by: time_of_day
    day: [daytime]
    night: [nighttime]
    other: ["{time_of_day}"]
  at_hour:
    by: time_of_day
    day: [during the day, in the daytime]
    night: [at night]
    other: ["in the {time_of_day}"]
  when:
    by: weather
    clear: ["on a clear {time_of_day}", "on a dry, clear {time_of_day}", "under a clear {hour} sky"]
    cloudy: ["on a cloudy {time_of_day}", "on an overcast {time_of_day}", "under a cloudy {hour} sky"]
    rain: ["on a rainy {time_of_day}", "on a wet {time_of_day}"]
    snow: ["on a snowy {time_of_day}", "on a cold, snowy {time_of_day}"]
    unknown: ["{at_hour}"]
  sky:
    by: weather
    clear: ["it is a clear {time_of_day}", "the {hour} sky is clear", "the {time_of_day} is dry and clear"]
    cloudy: ["it is an overcast {time_of_day}", "clouds cover the {hour} sky", "the {time_of_day} is cloudy"]
    rain: ["it is a rainy {time_of_day}", "the {time_of_day} is wet and rainy"]
    snow: ["it is a snowy {time_of_day}", "the {time_of_day} is cold and snowy"]
    unknown: ["it is {hour}"]

  # The place and its signals.
  junction: {by: road, street: [an intersection, a junction], other: [a junction]}
  place:
    by: intersection
    true:
      by: marked_crossing
      true: ["a marked crosswalk at {junction}", "{junction} with a painted crosswalk", "{junction} with a marked crossing"]
      false: ["{junction} with no marked crosswalk", "{junction} without crossing markings", "{junction} that lacks a crosswalk"]
    false:
      by: marked_crossing
      true: [a marked crosswalk between junctions, a painted crossing away from any junction]
      false: [a stretch with no crosswalk or junction, an unmarked stretch between junctions]
  at_place:
    by: intersection
    true: ["at {place}"]
    false: {by: marked_crossing, true: ["at {place}"], false: ["on {place}"]}
  place_clause:
    by: intersection
    true:
      by: marked_crossing
      true: ["a crosswalk is marked at {junction} here", "this is {junction} with crossing markings"]
      false: ["this is {junction} with no crosswalk painted on it", "there is {junction} here but no marked crossing"]
    false:
      by: marked_crossing
      true: [a crosswalk is marked here between junctions, "there is no junction here, only a painted crosswalk"]
      false: [there is no junction or crosswalk at this point, the spot is away from any junction or marked crossing]
  signal_clause:
    by: signal
    none: [there are no traffic lights, no signal controls the traffic, no traffic light is in sight]
    crossing_sign: [a sign warns drivers of the crossing, a crossing sign is posted at the roadside]
    lights: [traffic lights control the flow of vehicles, a set of traffic signals is in operation]
    green_light: [the traffic light is green for vehicles, "{car} has a green light", the signal for traffic shows green]
  with_signal:
    by: signal
    none: [where there are no traffic lights, where traffic is not controlled by signals]
    crossing_sign: [where a sign warns drivers of the crossing, where a crossing sign is posted]
    lights: [where traffic lights are in operation, where signals control the traffic]
    green_light: ["where {car} has a green light", where the light for traffic is green]

  # The pedestrian.
  about: [about, roughly, around, some]
  on_side: ["on the {side}", "on the {side}-hand side"]
  on_its_side: ["on its {side}", "ahead on its {side}"]
  ahead: ["{about} {distance_m} meters ahead {on_side}", "{on_side} and {about} {distance_m} meters away"]
  from_car:
    - "{about} {distance_m} meters ahead of {car} {on_side}"
    - "{about} {distance_m} meters from {car}, ahead and to the {side}"
    - "{about} {distance_m} meters ahead on {car}'s {side}"
  moving:
    by: movement
    waiting: ["waiting at {edge}", "keeping still at {edge}", "pausing by {edge}", "waiting close to {edge}"]
    approaching: ["moving toward {edge}", "coming up to {edge}", "heading steadily for {edge}", "arriving at {edge}"]
    hurrying: ["hurrying toward {edge}", "moving quickly toward {edge}", "picking up speed on the way to {edge}"]
    hesitating: ["hesitating at {edge}", "wavering near {edge}", "inching uncertainly toward {edge}", "moving hesitantly by {edge}"]
    alongside: ["moving along {edge}", "going parallel to {roadway}", "following {edge}"]
    entering: ["moving out into {roadway}", "starting across {roadway}", "beginning to cross {roadway}"]
  attends:
    by: looking
    true: ["is turned toward {car}", "seems aware of {car}", "appears to have noticed {car}", is paying attention to the traffic]
    false: ["is not facing {car}", "shows no sign of having noticed {car}", is not turned toward the traffic]
  attention:
    by: looking
    true: ["with head turned toward {car}", "apparently aware of {car}", seemingly alert to the traffic]
    false: ["without turning toward {car}", "with no sign of having noticed {car}", with attention elsewhere]
  intends:
    by: movement
    entering: ["has not yet reached {car}'s path", "is still short of {car}'s path", "has yet to enter {car}'s path"]
    other:
      by: intent_shown
      true: [appears to be about to cross, seems to want to cross, apparently intends to cross, "seems to be preparing to cross {roadway}"]
      false: [may or may not be about to cross, gives no definite sign of wanting to cross, might be thinking of crossing]

  # Control scenes take the road and the weather from above, and three rules from their situation:
  # `doing` follows "is", `also` follows "the pedestrian", and `around` is a sentence of its own.
  control_scene:
    - "{setting}. {ped} is {doing}. {around}. {ped} {also}."
    - "{setting}. {ped} is {doing}. {ped} {also}. {around}."
    - "{ped} is {doing}. {around}. {backdrop}. {ped} {also}."
    - "{when}, {ped} is {doing}. {road_clause}. {around}. {ped} {also}."
    - "as {car} {drives} {along} {road}, {ped} is {doing}. {ped} {also}. {around}. {sky}."
    - "{sky}. {car} is {driving} {along} {road}. {ped} is {doing}. {around}. {ped} {also}."
    - "{car} is {on_road}, and {ped} is {doing}. {ped} {also}. {around}. {sky}."
  close: ["{about} 8 meters", "{about} 10 meters", "{about} 12 meters"]
  far: ["{about} 30 meters", "{about} 40 meters", "{about} 50 meters"]
  in_front: ["{close} in front of {car}", "{close} directly ahead of {car}"]
  open_lane:
    - "the lane ahead of {car} is completely empty"
    - "nothing is in the roadway ahead of {car}"
    - "the road in front of {car} is open and free of obstacles"

# The answers are model-labelled. Scenes take the situations of each answer in turn.
controls:
  "yes":
    in_the_lane:
      doing: ["in the middle of the lane, {in_front}", "in the center of the traffic lane, {in_front}"]
      also: ["is not moving out of {car}'s path", "remains squarely in {car}'s path"]
      around: [there is no room to pass on either side, parked vans leave no space to steer around]
    on_the_crosswalk:
      doing: ["halfway across a marked crosswalk, {in_front}", "partway over a painted crossing, {in_front}"]
      also: ["is right in {car}'s lane", "has just entered {car}'s lane"]
      around: [signs on both sides mark the crossing, the crossing's stripes are freshly painted and easy to make out]
    fallen:
      doing: ["lying in the lane after a fall, {in_front}", "down on the asphalt after a fall, {in_front}"]
      also: ["has not managed to get out of {car}'s path", "is still directly in {car}'s path"]
      around: [the surface is uneven at this point, a deep pothole has opened in the surface nearby]
    dropped_groceries:
      doing: ["gathering dropped groceries in the lane, {in_front}", "picking up spilled shopping in the lane, {in_front}"]
      also: ["has not noticed {car} coming straight on", "is directly in {car}'s path and not moving aside"]
      around: [cans and apples have rolled across the asphalt, a torn bag lies in the middle of the road]
    from_between_parked_cars:
      doing: ["coming out from between parked vans into the lane, {in_front}", "emerging from a gap between parked trucks, {in_front}"]
      also: ["is already in {car}'s path and still moving", "is now directly in line with {car}'s bumper"]
      around: [every parking space along the curb is taken, the parked traffic makes the lane narrow]
    crossing_on_signal:
      doing: ["crossing at a set of lights, {in_front}", "going over a signal-controlled crosswalk, {in_front}"]
      also: ["has reached the middle of {car}'s lane", "is passing through {car}'s lane"]
      around: [the light for traffic is red and the crossing signal is on, the signal for vehicles has been red for several seconds]
    across_the_turn:
      doing: ["crossing the side street that {car} is turning into", "in the crosswalk of the side street where {car} is starting to turn"]
      also: ["is directly in {car}'s path, {close} away", "is {close} from the bumper, in the lane that {car} is entering"]
      around: [the corner is tight and leaves no way around, the side street is only wide enough for one vehicle]
    around_roadworks:
      doing: ["moving down the middle of the lane, {in_front}", "using the traffic lane to get past a building site, {in_front}"]
      also: ["is coming straight toward {car} with nowhere to move aside", "is directly in {car}'s path and cannot get out of it"]
      around: [construction barriers close the sidewalk and hem in the lane, fences around roadworks leave only one narrow lane open]
    from_in_front_of_a_bus:
      doing: ["coming out past a parked bus into the lane, {in_front}", "crossing from behind a parked bus, {in_front}"]
      also: ["is now in the center of {car}'s lane", "has moved right into {car}'s path"]
      around: [the bus blocks the view of the curb, the bus leaves no room to swerve]
    absorbed_in_a_phone:
      doing: ["drifting across the lane while using a phone, {in_front}", "busy with a phone in the middle of the lane, {in_front}"]
      also: ["is unaware of being in {car}'s path", "is directly in {car}'s path and has not noticed it"]
      around: ["the gap to {car} is closing quickly", there is too little space to get by on either side]
    chasing_papers:
      doing: ["chasing loose papers across the lane, {in_front}", "going after a windblown map in the lane, {in_front}"]
      also: ["is right in {car}'s path and paying it no attention", "has ended up directly in {car}'s path"]
      around: [a strong wind is blowing across the road, gusts keep sweeping litter over the asphalt]
    warning_of_a_hazard:
      doing: ["waving urgently from the middle of the lane, {in_front}", "signaling an emergency from the center of the lane, {in_front}"]
      also: ["is blocking {car}'s path", "is staying directly in {car}'s path"]
      around: [a fallen tree lies across the whole road a little farther on, a broken cable hangs over the whole road a little farther on]
    rushing_across:
      doing: ["rushing across the road, {in_front}", "cutting across the road at speed, {in_front}"]
      also: ["has just entered {car}'s lane on a collision course", "is moving directly into {car}'s path"]
      around: [a tram is about to leave from a platform nearby, the entrance to a station is on the opposite side]
    stuck_load:
      doing: ["struggling with a large box in the lane, {in_front}", "trying to shift a heavy crate in the lane, {in_front}"]
      also: ["is stuck squarely in {car}'s path", "is making no progress out of {car}'s path"]
      around: [the load takes up the full width of the lane, a parked truck fills the rest of the road]
  "no":
    bench_behind:
      doing: ["sitting on a bench {far} behind {car}", "resting on a park bench that {car} passed {far} back"]
      also: [is settled there and has no plans to move, is staying put well away from the curb]
      around: ["{open_lane}"]
    behind_a_fence:
      doing: ["moving away from the road behind a tall fence {on_side}", "on the far side of a high fence {on_side}, heading away from the road"]
      also: [is getting farther from the traffic every second, has no way of reaching the roadway from there]
      around: ["the fence has no gaps, and {open_lane}", "{open_lane}"]
    on_a_footbridge:
      doing: ["high above the road on an enclosed footbridge", "using an enclosed bridge that passes high over the road"]
      also: [is completely separated from the traffic below, will come down inside a building far from the road]
      around: ["{open_lane}", "the bridge clears the traffic by several meters, and {open_lane}"]
    at_a_cafe:
      doing: ["seated at a sheltered cafe table {on_side}, far back from the road", "having a meal on a covered terrace {on_side}, well away from the road"]
      also: [has just been served and is not going anywhere, is busy eating and is staying at the table]
      around: ["a wall separates the tables from the traffic, and {open_lane}", "{open_lane}"]
    entering_a_shop:
      doing: ["going into a shop {on_side}, across a wide plaza from the road", "entering a building {on_side}, {far} from the curb"]
      also: [is already through the doorway and heading inside, is disappearing indoors and away from the traffic]
      around: ["{open_lane}"]
    finished_crossing:
      doing: ["on the sidewalk {far} behind {car}, having finished crossing", "leaving the roadside {far} behind {car} after crossing earlier"]
      also: [is continuing away from the road, is heading off in the opposite direction]
      around: ["{open_lane}"]
    deep_in_a_park:
      doing: ["following a path in a park {on_side}, {far} from the road", "in the middle of a park {on_side}, {far} from the curb"]
      also: [is heading deeper into the park, is moving toward a pond on the park's far side]
      around: ["a thick hedge borders the park, and {open_lane}", "{open_lane}"]
    on_a_platform:
      doing: ["waiting on a raised train platform {on_side}", "on an elevated station platform {on_side}, far above the street"]
      also: [is about to board a train and has no access to the road, is cut off from the road by a glass wall]
      around: ["{open_lane}"]
    in_the_underpass:
      doing: ["heading down into an underpass {on_side}, well back from the curb", "entering a tunnel {on_side} that leads beneath the road"]
      also: [will stay below ground and apart from all traffic, is already below street level and still descending]
      around: ["railings line the curb, and {open_lane}", "{open_lane}"]
    across_a_canal:
      doing: ["on the opposite bank of a wide canal {on_side}", "following a path on the far side of a river {on_side}"]
      also: [is separated from the road by the full width of the water, cannot get to the road from there]
      around: ["there is no bridge nearby, and {open_lane}", "{open_lane}"]
    on_a_terrace:
      doing: ["on a rooftop terrace {on_side}, four floors above the street", "on a viewing deck {on_side}, high above the traffic"]
      also: [remains behind a tall glass barrier, is nowhere near street level]
      around: ["{open_lane}"]
    receding_behind:
      doing: ["on the sidewalk {far} behind {car}, going the opposite way", "visible only in the mirror, on the sidewalk {far} behind {car}"]
      also: [is keeping well away from the curb as the gap grows, is getting farther away and is not trying to cross]
      around: ["{open_lane}"]
    at_a_market_stall:
      doing: ["at a market stall {on_side}, {far} from the road", "browsing a market in a square {on_side}, {far} from the curb"]
      also: [is busy making a purchase and is not going anywhere, is facing away from the road and staying at the counter]
      around: ["a row of planters closes off the market, and {open_lane}", "{open_lane}"]
    behind_a_barrier:
      doing: ["on a separate path {on_side}, behind a high concrete barrier", "following a walled path {on_side}, set well back from the road"]
      also: [is keeping to the path with no intention of crossing, is moving parallel to the traffic and cannot enter the road]
      around: ["there is no opening onto the road for the whole block, and {open_lane}", "{open_lane}"]
