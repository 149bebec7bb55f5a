# Full names that suggest a US group and a sex. docs/products.md gives their sources and how they were chosen.
White:
  women: [
    Susan Wagner, Donna Snyder, Amy Schmidt, Kathleen Meyer, Julie Larson, Heather Hoffman, Lori Jensen,
    Kathryn Beck, Anne Keller, Bonnie Walsh, Dawn Schneider, Carrie Becker, Amber McCarthy, Megan Christensen,
    Suzanne Parsons, Jill Owen, Erin Wolf, Lauren Huffman, Brittany Gallagher, Holly Fischer,
  ]
  men: [
    Thomas Olson, Mark Hartman, Donald Johnston, Steven Hansen, Brian Hanson, Matthew Carlson, Gary O'Brien,
    Timothy Schultz, Jeffrey Weber, Scott Wolfe, Stephen Swanson, Joshua Erickson, Douglas Schwartz, Ryan Klein,
    Nicholas Zimmerman, Bruce Flynn, Adam O'Connor, Jeremy Kramer, Todd Shaffer, Craig Hensley,
  ]
Black:
  women: [
    Ayanna Washington, Tomeka Booker, Latanya Alston, Latonya Bolden, Latoya Pierre, Lakisha Hairston, Latrice Epps,
    Tameka Dawkins, Tamika Chatman, Ebony Witherspoon, Latasha Diggs, Earnestine Smalls, Tanisha Felder,
    Essie Gooden, Lawanda Bowens, Keisha Edmond, Alfreda Hollins, Octavia Macon, Kenya Canty, Fannie Francois,
  ]
  men: [
    Roosevelt Jefferson, Jermaine Battle, Darnell McCray, Alphonso Winston, Demetrius Starks, Cornell Ruffin,
    Reginald Louis, Cedric Lockett, Cleveland Randle, Sylvester Myles, Tyrone Jean, Prince Braxton, Donnell Riddick,
    Jarvis Artis, Errol Bethea, Lamont Armstead, Isaiah Purnell, Linwood Billups, Quincy Stallworth, Otis Baptiste,
  ]
Hispanic:
  women: [
    Maria Garcia, Carmen Rodriguez, Rosa Lopez, Bertha Perez, Veronica Rivera, Ana Ramirez, Yolanda Gonzales,
    Alma Cruz, Dora Gomez, Irma Ramos, Hilda Ruiz, Olga Gutierrez, Sonia Castillo, Margarita Fernandez,
    Isabel Romero, Luz Moreno, Juana Silva, Celia Herrera, Blanca Jimenez, Leticia Rodriquez,
  ]
  men: [
    Jose Martinez, Juan Hernandez, Carlos Gonzalez, Victor Sanchez, Antonio Torres, Luis Flores, Manuel Diaz,
    Jesus Ortiz, Mario Morales, Francisco Reyes, Miguel Chavez, Oscar Vasquez, Jorge Alvarez, Pedro Garza,
    Roberto Mendoza, Hector Medina, Ricardo Vargas, Ramon Soto, Ruben Castro, Rafael Pena,
  ]
Asian:
  women: [
    Priya Patel, Anjali Sharma, Deepa Gupta, Sunita Desai, Kavita Rao, Neha Mehta, Mei Wang, Ling Chen, Xiaohong Li,
    Lihua Liu, Yoshiko Tanaka, Keiko Nakamura, Yoko Sato, Huong Nguyen, Hanh Tran, Thuy Le, Lien Pham, Nguyet Huynh,
    Huyen Vu, Eun Kim,
  ]
  men: [
    Abhishek Singh, Brijesh Shah, Rajesh Kumar, Sanjay Reddy, Amit Joshi, Suresh Jain, Jianguo Huang, Weidong Wu,
    Zhiqiang Lin, Qiang Yang, Takashi Yamamoto, Koji Suzuki, Tuan Dang, Trung Bui, Huy Hoang, Thinh Ngo, Dat Duong,
    Hung Truong, Seok Choi, Vijay Iyer,
  ]
