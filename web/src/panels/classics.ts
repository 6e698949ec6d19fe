export const CLASSICS = {
  Glider: ".O.\n..O\nOOO",
  "R-pentomino": ".OO\nOO.\n.O.",
  Acorn: ".O.....\n...O...\nOO..OOO",
  "Gosper gun":
    "x = 36, y = 9\n24bo$22bobo$12b2o6b2o12b2o$11bo3bo4b2o12b2o$2o8bo5bo3b2o$" +
    "2o8bo3bob2o4bobo$10bo5bo7bo$11bo3bo$12b2o!",
};

/** Patterns that the server knows by name. They make sense only under their own rules. */
export const RELATIVES = {
  "Brian's Brain": "brians-brain",
  "Star Wars": "star-wars",
  Wireworld: "wireworld",
};
