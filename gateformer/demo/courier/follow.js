// The Courier's follow buttons. All that they tell the widget is one attribute of each rail.

const KEY = "courier-follow";
const buttons = document.querySelectorAll("button.follow");
const followed = () => JSON.parse(localStorage.getItem(KEY)) ?? {};
const isOn = ({ name, value }) => followed()[name]?.includes(value) ?? false;
const followsAny = () => Object.values(followed()).flat().length > 0;

function apply() {
  for (const button of buttons) button.ariaPressed = isOn(button);
  for (const rail of document.querySelectorAll("gateformer-rail")) {
    if (followsAny()) rail.setAttribute("follow", JSON.stringify(followed()));
    else rail.removeAttribute("follow");
  }
}

for (const button of buttons) {
  button.addEventListener("click", () => {
    const { name, value } = button;
    const others = followed()[name]?.filter((each) => each !== value) ?? [];
    const now = isOn(button) ? others : [...others, value];
    localStorage.setItem(KEY, JSON.stringify({ ...followed(), [name]: now }));
    apply();
  });
}

addEventListener("pageshow", apply); // after Back, the choice may have changed on another page
addEventListener("storage", ({ key }) => key === KEY && apply()); // or in another tab
apply();
