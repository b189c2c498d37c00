<annotation>
<filename>2.png</filename>
<size><width>20</width><height>16</height></size>
<object><name>blue</name><difficult>0</difficult><bndbox><xmin>3</xmin><ymin>4</ymin><xmax>12</xmax><ymax>14</ymax></bndbox></object>
</annotation>
