// The README's sample, whose types are checked.
import { Picture, Predictor, connect } from "cellmesh";

const client = await connect("http://127.0.0.1:4700", { name: "Ada" });
const picture = new Picture(client);
const predictor = new Predictor(client, picture, {
  soldier(state, input, dt) {
    state.x += input.direction[0] * 5 * dt;
    state.y += input.direction[1] * 5 * dt;
  },
});
client.on("message", ({ type, fields }) => console.log(type, fields));

requestAnimationFrame(function frame() {
  picture.update();
  predictor.update({ direction: [1, 0] }); // it sends the inputs that are due
  for (const { id, kind, x, y, fields } of picture.entities()) {
    console.log(kind, id === client.id ? predictor.position : [x, y], fields);
  }
  requestAnimationFrame(frame);
});
