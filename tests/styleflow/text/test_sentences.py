import pytest

from styleflow.config.adapter import AdapterConfig
from styleflow.text.instructions import format_prompt

PREFIX = "Generate an image of "

# sentence => the phrase that T5 reads after PREFIX
SENTENCES = """
Draw a red skirt => a red skirt
draw red skirt => a red skirt
Draw me a red skirt. => a red skirt
I would like a red dress => a red dress
Not jeans, a skirt => a skirt
not trousers but a red skirt => a red skirt
Instead of jeans, show a skirt => a skirt
Keep the top and add a mini skirt => a mini skirt
Show me how this looks with blue jeans => blue jeans
My client wants a red skirt => a red skirt
Use a pleated skirt => a pleated skirt
not too long, pleated skirt => a not too long, pleated skirt
Go with navy chinos => navy chinos
I'd go with grey trousers => grey trousers
Let's go for a pleated skirt => a pleated skirt
Could you put together a beige skirt for this blouse? => a beige skirt
I wanna see a denim skirt => a denim skirt
I was thinking of a tartan skirt => a tartan skirt
It should be a black skirt => a black skirt
Finish the look with a satin skirt => a satin skirt
Tuck this shirt into high-waisted jeans => high-waisted jeans
Build an outfit around this shirt with khaki shorts => khaki shorts
tuck pleat trousers with a belt => tuck pleat trousers with a belt
I'd like some black jeans, please => black jeans
I’d love an olive A-line skirt => an olive A-line skirt
I want to see a long skirt with a slit => a long skirt with a slit
I need a pair of navy chinos => a pair of navy chinos
I'm looking for wide-leg trousers in linen => wide-leg trousers in linen
Looking for a denim skirt => a denim skirt
need black pants => black pants
Please generate a pleated midi skirt => a pleated midi skirt
Sketch a wrap skirt => a wrap skirt
Generate blue jeans => blue jeans
Create a skirt with pockets and a belt => a skirt with pockets and a belt
Make me a tartan kilt => a tartan kilt
Design a skirt for a wedding => a skirt for a wedding
Show me grey joggers => grey joggers
Give me a skirt, not trousers => a skirt, not trousers
Suggest a bag => a bag
Recommend white sneakers for me => white sneakers
Can you draw a red skirt? => a red skirt
Could you please make a blue denim jacket for me? Thanks! => a blue denim jacket
Can I have a black belt? => a black belt
Can I see it in olive? => it in olive
Do you have a skirt in olive? => a skirt in olive
How about black leggings? => black leggings
What about a maxi skirt => a maxi skirt
Let's try beige culottes => beige culottes
Help me find a straw hat => a straw hat
Hi! I need a red skirt. Thank you. => a red skirt
Hello, can you show me a red skirt => a red skirt
red skirt please => a red skirt
A red skirt would be nice => A red skirt
I would like you to make me a picture of a red skirt => a red skirt
Make it a skirt => a skirt
Draw a skirt. Make it red. => a skirt, red
Draw a skirt and make it knee-length => a skirt, knee-length
I want jeans. They should be dark and ripped. => jeans, They should be dark and ripped
For a wedding, draw a long dress => a long dress, For a wedding
I don't want a jacket, give me jeans => jeans, I don't want a jacket
pair this top with black jeans => black jeans
Style this shirt with a pleated skirt => a pleated skirt
Wear it with white trainers => white trainers
Match this blouse with a skirt with side pockets => a skirt with side pockets
Team my jumper with cord trousers => cord trousers
Pair this with shorts => shorts
Pair with black jeans => black jeans
Pair the top with a skirt in olive => a skirt in olive
Combine these jeans with a white shirt => a white shirt
Pair this top with puff sleeves with black jeans => black jeans
Pair this kurta with white trousers => white trousers
Pair this top with a sarong => a sarong
Pair black jeans with this top => black jeans
Pair a sarong with this top => a sarong
Wear a blazer over this dress => a blazer
Complete the look with ankle boots => ankle boots
Can you pair this top with a red skirt? => a red skirt
I want to wear this top with a long skirt => a long skirt
Can I wear this blazer with shorts? => shorts
Replace the jeans with a skirt => a skirt
Turn it into a maxi skirt => a maxi skirt
this top with black jeans => black jeans
Show me this top with black jeans => black jeans
How would this look with a denim skirt? => a denim skirt
Would this top go with green trousers? => green trousers
Would a red skirt go with this top? => a red skirt
Would black jeans look good with it? => black jeans
What skirt goes with this top? => a skirt
Which shoes would go well with this dress? => shoes
What kind of trousers should I wear with this blazer? => trousers
What colour skirt works with my blouse? => a skirt
What bag should I pair with this? => a bag
What goes with this? => a matching garment
What goes with this top? => a matching garment
what goes well with a striped shirt => a matching garment
What should I wear with this jacket? => a matching garment
What can I pair this top with? => a matching garment
What to wear with this blouse for a wedding => a matching garment for a wedding
How should I style this shirt? => a matching garment
Complete this outfit => a matching garment
something for this blazer => a matching garment
Something that goes with this => a matching garment
something red to go with this top => something red
What goes with this top? Maybe a skirt. => a skirt
a jacket to go with jeans => a jacket
black jeans that go with my red top => black jeans
a skirt to wear with this top, in olive => a skirt, in olive
a skirt with pockets to go with this top and these shoes => a skirt with pockets
Find trousers that would look good with this shirt => trousers
a skirt to go with this kurta => a skirt
a skirt for this top => a skirt
Draw shorts for my t-shirt with a drawstring => shorts with a drawstring
a bag that complements this dress => a bag
shoes to complete the outfit => shoes
I have a red top and need a black skirt => a black skirt
I have a white blouse. What skirt goes with it? => a skirt
I've got a top with puff sleeves, suggest some jeans => jeans
I'm wearing a navy blazer, what trousers would match? => matching trousers
This top is red. Give me jeans. => jeans
This blouse needs a skirt => a skirt
A red skirt. Thanks! => A red skirt
This is my shirt. I want grey trousers. => grey trousers
For this top, black jeans => black jeans
Given this shirt, generate a pencil skirt => a pencil skirt
To go with this top, I'd like a skirt => a skirt
a skirt to match => a matching skirt
skirt to match => a matching skirt
An olive skirt to match => a matching olive skirt
trousers to match this top => matching trousers
a pair of shorts to match => a pair of matching shorts
a skirt that matches => a matching skirt
a skirt that matches my top => a matching skirt
a skirt matching this blouse => a matching skirt
a skirt to match, with pockets => a matching skirt, with pockets
a skirt to match with pockets => a matching skirt with pockets
Match a skirt to this top => a matching skirt
Draw a matching skirt => a matching skirt
a matching skirt for this top => a matching skirt
a skirt in the same colour => a matching skirt
a bag in a matching color => a matching bag
a skirt in the same colour as this top => a matching skirt
What shoes match this dress? => matching shoes
trousers matching the top => matching trousers
Pair this shirt with a skirt that matches it => a matching skirt
I think this would look great with black jeans => black jeans
I think a green skirt would go well => a green skirt
Try it with a pleated skirt => a pleated skirt
Dress this top up with a satin skirt => a satin skirt
Layer this tee under a denim jacket => a denim jacket
Goes with this top: a black skirt => a black skirt
For the office, a grey pencil skirt => a grey pencil skirt, For the office
Any ideas for a skirt to go with this? => a skirt
Find a match for this top => a matching garment
Create an outfit with this top and black jeans => an outfit with this top and black jeans
Generate a skirt that has pockets and goes with this top => a skirt that has pockets
Style a pleated skirt => a pleated skirt
dress with a belt => a dress with a belt
Which trousers? => trousers
"""

# These already name only the garment, although they contain a verb, a link or a pronoun.
BARE_PHRASES = """
a matching skirt
a skirt in olive
a pair of jeans
pair of jeans with a belt
draw string trousers
drawstring shorts
paint splatter jeans
jeans with rips and paint marks
a make up bag
team jersey with shorts
a skirt in a wrap style with a belt
a biker look with a belt
a dress for my wedding
a dress for this summer
a bag with my initials
a skirt with that vintage look
a t-shirt with the picture on the front
hi top sneakers
hello kitty socks
just below the knee shorts
jeans with a gathered waist and matching belt
This hoodie is made from heavy cotton.
A relaxed look. These joggers are made from cotton.
a dress with the one shoulder
Suit trousers in twill. For the matching jacket search on 0241590.
a scarf to match my green eyes
a skirt with a matching belt
a skirt with a belt to match
a skirt with a belt in the same colour
a suit with a waistcoat
this skirt with pockets
the same, in olive
something in denim
blue jeans.
Jeans in washed denim. High waist; zip fly.
jean délavé très évasé
crop-top
black fedora
"""


@pytest.mark.parametrize("row", SENTENCES.strip().splitlines())
def test_sentence_is_reduced_to_its_garment_phrase(row):
    sentence, expected = row.split(" => ")
    assert format_prompt(sentence, AdapterConfig()) == PREFIX + expected


@pytest.mark.parametrize("phrase", BARE_PHRASES.strip().splitlines())
def test_bare_phrase_is_unchanged(phrase):
    assert format_prompt(phrase, AdapterConfig()) == PREFIX + phrase


@pytest.mark.parametrize(
    "instruction",
    [
        "Generate an image of a skirt to go with this top",
        "An image of jeans. Make them blue, please.",
        "Can you draw a picture of a red skirt?",
    ],
)
def test_instruction_with_a_prefix_is_unchanged(instruction):
    assert format_prompt(instruction, AdapterConfig()) == instruction
